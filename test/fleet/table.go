package main

import (
	"fmt"
	"strings"
)

const (
	nameWidth = 39
	barWidth  = 30
)

// table prints one row for each tally, with a bar for its reconciles.
func table(tallies []tally) string {
	most := 1
	for _, t := range tallies {
		most = max(most, t.reconciles)
	}

	var out strings.Builder
	const row = "%-*s%10v  %-*s  %10v  %15v\n"
	fmt.Fprintf(&out, row, nameWidth, "", "reconciles", barWidth, "", "API writes", "flags unapplied")
	for _, t := range tallies {
		fmt.Fprintf(&out, row, nameWidth, t.way, t.reconciles, barWidth, bar(t.reconciles, most), t.writes, t.unapplied)
	}
	return out.String()
}

// bar draws n out of most in eighths of a column. It rounds up, so that only zero has no bar.
func bar(n, most int) string {
	eighths := (n*barWidth*8 + most - 1) / most
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
