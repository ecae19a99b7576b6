// Command table prints each filter's mistakes beside its median cost. It reads BenchmarkStream's output.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/tools/benchmark/parse"

	"github.com/quietwatch/quietwatch/bench"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	events, err := bench.Stream()
	if err != nil {
		return err
	}
	results, err := parse.ParseSet(os.Stdin)
	if err != nil {
		return err
	}
	lines := []string{"filter\tneedless wakes\tmissed wakes\tns/event\tallocs/event"}
	for _, filter := range bench.Filters() {
		median, err := medianOf(results, filter.Name)
		if err != nil {
			return err
		}
		needless, missed := filter.Mistakes(events)
		n := float64(len(events))
		lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%.0f\t%.2f",
			filter.Name, byKind(needless), byKind(missed), median.NsPerOp/n, float64(median.AllocsPerOp)/n))
	}
	needed := slices.DeleteFunc(slices.Clone(events), func(e bench.Event) bool { return !e.Needed })
	fmt.Printf("Events: %s. Needing a wake: %s. In brackets: %s.\n\n",
		byKind(events), byKind(needed), strings.Join(bench.Kinds, ", "))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(lines, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

func medianOf(results parse.Set, filter string) (*parse.Benchmark, error) {
	pattern := regexp.MustCompile(`^BenchmarkStream/filter=` + regexp.QuoteMeta(filter) + `(-\d+)?$`)
	for name, runs := range results {
		if pattern.MatchString(name) && runs[0].Measured&parse.AllocsPerOp != 0 {
			slices.SortFunc(runs, func(a, b *parse.Benchmark) int { return cmp.Compare(a.NsPerOp, b.NsPerOp) })
			return runs[len(runs)/2], nil
		}
	}
	return nil, fmt.Errorf("standard input has no result for %s (pipe in go test -bench Stream)", filter)
}

func byKind(events []bench.Event) string {
	counts := make([]int, len(bench.Kinds))
	for _, e := range events {
		counts[slices.Index(bench.Kinds, e.Kind)]++
	}
	return fmt.Sprint(len(events), counts)
}
