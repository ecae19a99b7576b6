// Package vet finds filters that make a controller-runtime controller miss real changes, without running it.
//
// It imports neither quietwatch nor controller-runtime, so it checks operators on any version from v0.17 on. It reports
// only what is certain. The comment //nolint:quietwatch on a watch's line silences a report.
//
// The command is in cmd/quietwatch-vet, and the plugin for golangci-lint is in golangci.
package vet

import (
	"cmp"
	"slices"

	"golang.org/x/tools/go/analysis"

	"github.com/quietwatch/quietwatch/vet/internal/effects"
	"github.com/quietwatch/quietwatch/vet/internal/interpret"
	"github.com/quietwatch/quietwatch/vet/internal/ir"
)

// Analyzer reports four mistakes:
//
//   - A filter goes by the generation, on a kind that keeps none. So it drops every edit of a ConfigMap.
//   - The controller's event filter drops every update that a watch's own predicate is meant to pass.
//   - An Or passes every update, because one of its Funcs has no UpdateFunc.
//   - A filter drops the changes of a status that Reconcile reads.
var Analyzer = &analysis.Analyzer{
	Name:     "quietwatch",
	Doc:      "report controller-runtime filters that miss real changes, or that filter nothing",
	Requires: []*analysis.Analyzer{ir.Analyzer, effects.Analyzer},
	Run:      run,
}

func run(pass *analysis.Pass) (any, error) {
	program := pass.ResultOf[ir.Analyzer].(*ir.Program)
	var found []analysis.Diagnostic
	c := checker{program.Package, pass.ResultOf[effects.Analyzer].(*effects.Index)}
	for _, w := range interpret.Watches(program) {
		for _, f := range c.check(w) {
			d := analysis.Diagnostic{Pos: f.local.Pos(), Category: f.category, Message: f.message}
			if f.site.Package != program.Package {
				d.Message = "in " + f.site.Text + ", " + d.Message
			}
			if !f.site.Ignored && !f.local.Ignored && f.local.Package == program.Package {
				found = append(found, d)
			}
		}
	}
	order := func(a, b analysis.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Pos, b.Pos), cmp.Compare(a.Message, b.Message))
	}
	slices.SortFunc(found, order)
	for _, d := range slices.CompactFunc(found, func(a, b analysis.Diagnostic) bool { return order(a, b) == 0 }) {
		pass.Report(d)
	}
	return nil, nil
}
