// Package suggest offers the name that a misspelt one was probably meant to be.
package suggest

import (
	"fmt"
	"slices"
	"strings"
)

// Nearest returns the candidate that takes the fewest edits to reach, letter case aside, or "" if there is none.
func Nearest(name string, candidates []string) string {
	best, least := "", 0
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); best == "" || d < least {
			best, least = candidate, d
		}
	}
	return best
}

// Hint formats the result of Nearest as the end of an error message.
func Hint(name string, candidates []string) string {
	if best := Nearest(name, candidates); best != "" {
		return fmt.Sprintf(" (did you mean %q?)", best)
	}
	return ""
}

func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
