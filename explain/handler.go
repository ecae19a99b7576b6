package explain

import (
	_ "embed"
	"encoding/json"
	"errors"
	"html/template"
	"net/http"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quietwatch/quietwatch/internal/intercept"
	"github.com/quietwatch/quietwatch/internal/journal"
	"github.com/quietwatch/quietwatch/internal/object"
)

//go:embed page.html
var pageSource string

// Handler returns an HTTP handler that serves one self-contained page. For each controller, the page shows the watches
// with their rules and event counts, the paths that wake it most often, and its latest reconciles. With ?format=json,
// or the header Accept: application/json, it serves JSON instead. The manager's options must have been passed through
// builder.Instrument.
//
// After this call, the changed paths are computed for every reconcile, which takes some time. The page shows object
// names and map keys from the cluster, and has no access control of its own. Mount it on the metrics server, behind
// that server's filter.
func Handler(mgr manager.Manager) (http.Handler, error) {
	if object.IsNil(mgr) || intercept.Of(mgr) == nil {
		return nil, errors.New("explain.Handler needs an instrumented manager (pass the manager's options through " +
			"builder.Instrument, after you set NewCache and NewClient)")
	}
	page, err := template.New("").Funcs(template.FuncMap{"percent": percent, "wire": wire}).Parse(pageSource)
	if err != nil {
		return nil, err
	}
	book := &intercept.Of(mgr).Journals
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
		_ = page.Execute(w, book.Reports())
	}), nil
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
