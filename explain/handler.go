package explain

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
)

//go:embed page.html
var pageSource string

// Handler returns an HTTP handler that serves one self-contained [page] with the diagnoses, the proposed rules and
// their evidence. It needs builder.Instrument. Call it before the manager starts, because no earlier work counts as
// evidence. After this call, the changed paths of every update are computed, which takes some time.
//
// The page shows object names and map keys, and has no access control. Mount it behind the metrics server's filter.
//
// With ?format=json, or the header Accept: application/json, it serves {"controllers": [...]}. Writes from outside the
// builder's reconciles come last, with an empty name. Each controller has these fields:
//
//   - name, observeOnly, reconciles, and wouldSave: how many reconciles the rules would drop
//   - diagnoses: reason, request, kind, path, manager, count, problem, fix
//   - proposals: watch, paths, code, and saves, which is net of the events that are postponed today
//   - evidence: watch, path, reconciles, worked, postponed, and harmless, which is false after any effect
//   - watches: name, rule, passed, dropped, postponed
//   - paths, missed and repeats: watch, path, count. They say what wakes it most, what the rules would miss, and what
//     is postponed most. A miss may also have unwatchedKinds
//   - writes: kind, a count for each result, and the same counts for each of its verbs
//   - latest: time, request, outcome (success, requeue, waiting or error) and causes, the newest first
//   - causes: watch, event, kind, object, paths, truncated
//
// [page]: https://github.com/quietwatch/quietwatch/blob/main/docs/troubleshooting.md#the-page
func Handler(mgr manager.Manager) (http.Handler, error) {
	book, err := bookOf(mgr, "Handler")
	if err != nil {
		return nil, err
	}
	page, err := template.New("").Funcs(template.FuncMap{"percent": percent, "wire": wire}).Parse(pageSource)
	if err != nil {
		return nil, err
	}
	book.Open()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		// A write fails only if the client has gone.
		if strings.EqualFold(r.URL.Query().Get("format"), "json") ||
			strings.HasPrefix(r.Header.Get("Accept"), "application/json") {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(map[string][]journal.Report{"controllers": book.Reports()})
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = page.Execute(w, viewOf(book.Reports()))
	}), nil
}

func bookOf(mgr manager.Manager, function string) (*journal.Book, error) {
	if object.IsNil(mgr) || intercept.Of(mgr) == nil {
		return nil, fmt.Errorf("explain.%s needs an instrumented manager (pass the manager's options through "+
			"builder.Instrument, after you set NewCache and NewClient)", function)
	}
	return &intercept.Of(mgr).Journals, nil
}

// view is what the page shows.
type view struct {
	Controllers []journal.Report
	// These are true if any controller has one.
	Diagnosed, Missing bool
	Proposals          []proposal // the greatest saving first
	// Folded is true if there are so many controllers that each is shown as one line at first.
	Folded bool
}

// proposal is one rule for all the controllers that it fits, with the sum of their figures.
type proposal struct {
	journal.Proposal
	Controllers []string
	Reconciles  uint64
}

func viewOf(reports []journal.Report) view {
	v := view{Controllers: reports, Folded: len(reports) > 3}
	for _, r := range reports {
		v.Diagnosed, v.Missing = v.Diagnosed || len(r.Diagnoses) > 0, v.Missing || len(r.Missed) > 0
		for _, p := range r.Proposals {
			i := slices.IndexFunc(v.Proposals, func(same proposal) bool { return same.Watch == p.Watch && same.Code == p.Code })
			if i < 0 {
				v.Proposals = append(v.Proposals, proposal{p, []string{r.Name}, r.Reconciles})
				continue
			}
			same := &v.Proposals[i]
			same.Controllers = append(same.Controllers, r.Name)
			same.Saves, same.Reconciles = same.Saves+p.Saves, same.Reconciles+r.Reconciles
		}
	}
	slices.SortStableFunc(v.Proposals, func(a, b proposal) int { return cmp.Compare(b.Saves, a.Saves) })
	return v
}

func percent(part, whole uint64) uint64 { return 100 * part / max(whole, 1) }

// line leads from a watch's row to the controller, in a drawing 100 units high.
type line struct{ From, Width float64 }

// wire returns the line for a watch. Its width grows with the watch's share of the events that passed.
func wire(watches []journal.WatchReport, i int) line {
	var passed uint64
	for _, w := range watches {
		passed += w.Passed
	}
	return line{
		From:  100 * (float64(i) + 0.5) / float64(len(watches)),
		Width: 1 + 7*float64(watches[i].Passed)/float64(max(passed, 1)),
	}
}
