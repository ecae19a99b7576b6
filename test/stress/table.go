package main

import (
	"fmt"
	"strings"
	"time"
)

// rows are what the table shows of a result.
func (r result) rows() [][2]string {
	widgets := float64(r.Plan.Widgets)
	woken := fanOuts * widgets
	counts := func(p phase) string { return fmt.Sprintf("%d / %d", p.Reconciles, p.Requests) }
	millis := func(d time.Duration) string { return fmt.Sprintf("%.1f", d.Seconds()*1e3) }
	latency := func(s spread) string { return millis(s.P50) + " / " + millis(s.P99) }
	each := func(total, count float64) string { return fmt.Sprintf("%.0f", total/count) }
	return [][2]string{
		{"", string(r.Operator)},
		{"Widgets / their Secrets", fmt.Sprintf("%d / %d", r.Plan.Widgets, r.Plan.Widgets/widgetsPerSecret)},
		{"First settle, ms", millis(r.Settle.Latency.Max)},
		{"  reconciles / requests", counts(r.Settle)},
		{"  for each Widget, µs", each(float64(r.Settle.Latency.Max.Microseconds()), widgets)},
		{"  for each Widget, bytes allocated", each(float64(r.Settle.Allocated), widgets)},
		{"Widget edit to reconcile, p50 / p99 ms", latency(r.WidgetEdits.Latency)},
		{"  reconciles / requests", counts(r.WidgetEdits)},
		{"  for each edit, bytes allocated", each(float64(r.WidgetEdits.Allocated), float64(r.Plan.Edits))},
		{"Secret edit to reconcile, p50 / p99 ms", latency(r.SecretEdits.Latency)},
		{"  reconciles / requests", counts(r.SecretEdits)},
		{"  for each edit, bytes allocated", each(float64(r.SecretEdits.Allocated), float64(r.Plan.Edits))},
		{fmt.Sprintf("Shared Secret wakes all, median of %d, ms", fanOuts), millis(r.FanOut.Latency.P50)},
		{"  reconciles / requests", counts(r.FanOut)},
		{"  for each Widget, µs", each(float64(r.FanOut.Latency.P50.Microseconds()), widgets)},
		{"  for each Widget, bytes allocated", each(float64(r.FanOut.Allocated), woken)},
		{"Another controller alone, p50 / p99 ms", latency(r.BystanderAlone.Latency)},
		{"  while all wake, p50 / p99 ms", latency(r.BystanderMeanwhile)},
		{"  samples while all wake", fmt.Sprint(r.BystanderMeanwhile.Samples)},
		{fmt.Sprintf("Idle for %s, reconciles / requests", r.Plan.Idle), counts(r.Idle)},
		{"Watches, not counted as requests", fmt.Sprint(r.Watches)},
		{"Heap, MiB", fmt.Sprintf("%.2f", float64(r.Heap)/(1<<20))},
		{"  for each Widget, bytes", each(float64(r.Heap), widgets)},
	}
}

func table(pairs []pair) string {
	var columns [][][2]string
	ratios := fmt.Sprintf("%-42s", "  times the twin's")
	for _, p := range pairs {
		columns = append(columns, p.twin.rows(), p.quiet.rows())
		ratios += fmt.Sprintf("%30.3f", p.heapRatio())
	}
	var text strings.Builder
	for i, row := range columns[0] {
		fmt.Fprintf(&text, "%-42s", row[0])
		for _, column := range columns {
			fmt.Fprintf(&text, "%15s", column[i][1])
		}
		text.WriteByte('\n')
	}
	return text.String() + ratios + "\n"
}
