package differential_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/fault"
	"github.com/quietwatch/quietwatch/internal/testing/testproxy"
)

// maxRelists keeps a seed short: an informer doubles its pause before each further relist.
const maxRelists = 2

// step makes one random edit, perhaps under a fault. What it draws never depends on what the operator did.
func (w *world) step() {
	name, value := fmt.Sprint("w", w.random.IntN(widgets)), fmt.Sprint("v", w.random.IntN(1000))
	target := []string{"/widgets/" + name + "/status", "/configmaps/" + name, "/configmaps"}[w.random.IntN(3)]
	switch dice := w.random.IntN(50); {
	case w.habits.pausable && dice%5 == 0:
		w.editWhilePaused(name, value)
	case w.habits.pausable && dice >= 45:
		w.churn(name) // The pause comes while an event is postponed.
		w.setPause(name, `"yes"`)
		w.beat(name, false)
		w.setPause(name, "null")
	case w.habits.writesAlways && dice%10 == 1:
		w.changeStamp(name, value)
	case dice >= 40:
		w.churn(name)
	case dice < 10:
		for range 3 {
			w.edit(name, value)
		}
	case dice < 16:
		lag := time.Duration(w.random.IntN(300)) * time.Millisecond
		[]*testproxy.Proxy{w.inputs, w.outputs}[w.random.IntN(2)].DelayWatches(lag)
		w.edit(name, value)
		w.edit(name, value+"b")
	case dice < 22:
		w.undoOwnWrite(name, value)
	case dice < 26:
		w.withFault(target, name, value, loseReply)
	case dice < 31:
		w.landLate(target, name, value)
	case dice < 37:
		w.withFault(target, name, value, w.conflictOn(name))
	case dice < 39:
		w.landLateWrites()                        // A new process cannot know of them.
		if w.edit(name, value); w.habits.evicts { // No watch would tell it of a Pod whose create lands after the restart.
			w.Expect(w.settle()).To(Succeed())
		}
		w.unanswered.Store(true)
		w.Expect(w.operator.Stop()).To(Succeed())
		w.edit(name, value+"b")
		w.start()
	default:
		w.stall(name, value, 2*time.Second)
	}
}

func (w *world) setValue(name, value string) { w.patch(w.widget(name), `{"spec":{"value":%q}}`, value) }

func (w *world) setPause(name, value string) {
	w.patch(w.widget(name), `{"metadata":{"labels":{%q:%s}}}`, pauseLabel, value)
}

// editWhilePaused follows a write with no answer, after which any change of the Widget would force a reconcile.
func (w *world) editWhilePaused(name, value string) {
	w.withFault("/widgets/"+name+"/status", name, value, loseReply)
	w.Expect(w.settle()).To(Succeed())
	before, _ := w.read()
	w.setPause(name, `"yes"`)
	w.setValue(name, value+"b")
	w.Expect(w.settle()).To(Succeed())
	after, _ := w.read()
	w.Expect(after[name]).To(Equal(before[name]), "a paused Widget was reconciled")
	w.setPause(name, "null")
}

func (w *world) edit(name, value string) {
	secret := fmt.Sprint("s", w.random.IntN(secrets))
	switch w.random.IntN(7) {
	case 0:
		w.setValue(name, value)
	case 1:
		w.patch(w.widget(name), `{"spec":{"size":%d}}`, w.random.IntN(4))
	case 2:
		w.patch(w.widget(name), `{"spec":{"secretName":%q}}`, secret)
	case 3:
		w.patch(w.secret(secret), `{"stringData":{"v":%q}}`, value)
	case 4:
		w.patch(w.child(name), `{"data":{"v":%q}}`, value)
	case 5:
		w.Expect(client.IgnoreNotFound(w.live.Delete(w.ctx, w.child(name)))).To(Succeed())
	default:
		w.beat(name, false)
	}
}

// churn repeats one kind of change quickly, for long enough that it would be postponed.
func (w *world) churn(name string) {
	noise := w.random.IntN(2) == 0
	for range 20 + w.random.IntN(20) {
		w.beat(name, noise)
		time.Sleep(15 * time.Millisecond)
	}
}

// beat is another writer's change of the status, or of a timestamp in it.
func (w *world) beat(name string, noise bool) {
	w.beats++
	patch := merge(`{"status":{"heartbeat":%d}}`, w.beats)
	if noise {
		patch = merge(`{"status":{"conditions":[{"type":"Up","status":"True","reason":"Up","message":"",
			"lastTransitionTime":%q}]}}`, time.Unix(w.beats, 0).UTC().Format(time.RFC3339))
	}
	w.Expect(w.live.Status().Patch(w.ctx, w.widget(name), patch)).To(Succeed())
}

// giveTime lets the operator act, so that a fault strikes where it is meant to. It asserts nothing.
func (w *world) giveTime(done func() bool) {
	_ = wait.PollUntilContextTimeout(w.ctx, 20*time.Millisecond, 2*time.Second, true, func(context.Context) (bool, error) {
		return done(), nil
	})
}

func (w *world) giveTimeToConverge(name string) {
	w.giveTime(func() bool {
		actual, right := w.read()
		return actual[name] == right[name]
	})
}

// undoOwnWrite restores the child while its watch is cut, so that a relist shows no change.
func (w *world) undoOwnWrite(name, value string) {
	w.patch(w.widget(name), `{"spec":{"size":0}}`) // The relist would repeat its workers, and wake it by luck.
	w.giveTimeToConverge(name)
	before, _ := w.read()
	release := w.outputs.HoldWatches()
	defer release()
	w.setValue(name, value)
	w.giveTimeToConverge(name)
	w.patch(w.child(name), `{"data":{"v":%q}}`, before[name].Child)
	if w.relists++; w.relists <= maxRelists {
		w.outputs.ExpireWatches()
		// No step follows before the relist: a child that came and went would leave no event for either builder.
		w.patch(w.child(tick), `{"data":{"relist":"%d"}}`, w.relists)
		release()
		w.Eventually(func() (map[string]string, error) {
			cached := w.child(tick)
			err := w.operator.Manager.GetCache().Get(w.ctx, client.ObjectKeyFromObject(cached), cached)
			return cached.Data, err
		}, patience).Should(HaveKeyWithValue("relist", fmt.Sprint(w.relists)))
	}
}

// stall holds the children's events for so long, while the Widget is edited and needs one more worker.
func (w *world) stall(name, value string, length time.Duration) {
	defer w.outputs.HoldWatches()()
	before := w.widget(name)
	w.Expect(w.live.Get(w.ctx, client.ObjectKeyFromObject(before), before)).To(Succeed())
	w.patch(w.widget(name), `{"spec":{"value":%q,"size":%d}}`, value, before.Spec.Size+1)
	w.giveTimeToConverge(name)
	w.setValue(name, before.Spec.Value)
	time.Sleep(length)
}

// writeFault strikes the next write to a path.
type writeFault struct {
	path   string
	strike func(http.ResponseWriter, *http.Request, http.Handler)
	struck atomic.Bool
}

func (w *world) breakWrites(rw http.ResponseWriter, r *http.Request, next http.Handler) {
	w.mu.Lock()
	i := slices.IndexFunc(w.faults, func(f *writeFault) bool {
		return r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, f.path)
	})
	if i < 0 {
		w.mu.Unlock()
		next.ServeHTTP(rw, r)
		return
	}
	armed := w.faults[i]
	w.faults = slices.Delete(w.faults, i, i+1)
	w.mu.Unlock()
	defer armed.struck.Store(true)
	armed.strike(rw, r, next)
}

// causeWrite makes an edit that leads to a write to the path. Another write's event would cover for a lost one, so it
// leads to as few others as it can.
func (w *world) causeWrite(path, name, value string) {
	switch {
	case strings.HasSuffix(path, "/status"):
		w.patch(w.widget(name), `{"metadata":{"labels":{"note":%q}}}`, value)
	case strings.HasSuffix(path, name):
		w.setValue(name, value)
	default:
		w.addWorker(name)
	}
}

func (w *world) addWorker(name string) {
	widget := w.widget(name)
	w.Expect(w.live.Get(w.ctx, client.ObjectKeyFromObject(widget), widget)).To(Succeed())
	w.patch(widget, `{"spec":{"size":%d}}`, widget.Spec.Size+1)
}

// withFault causes a write to the path, and breaks it.
func (w *world) withFault(path, name, value string, strike func(http.ResponseWriter, *http.Request, http.Handler)) {
	armed := &writeFault{path: path, strike: strike}
	if path == "/configmaps" {
		w.unanswered.Store(true)
	}
	w.mu.Lock()
	w.faults = append(w.faults, armed)
	w.mu.Unlock()
	w.causeWrite(path, name, value)
	w.giveTime(armed.struck.Load)
	w.mu.Lock()
	w.faults = nil
	w.mu.Unlock()
}

var loseReply = testproxy.Strike(fault.LoseReply(fault.TimeOut))

// conflictOn lets another writer in just before the write. It changes only status, or only noise.
func (w *world) conflictOn(name string) func(http.ResponseWriter, *http.Request, http.Handler) {
	return func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		// If either of these fails, there is no conflict, which is a sequence like any other.
		if strings.HasSuffix(r.URL.Path, "/status") {
			unread := merge(`{"status":{"observedGeneration":%d}}`, time.Now().UnixMicro())
			_ = w.live.Status().Patch(w.ctx, w.widget(name), unread)
		} else {
			rename := fmt.Appendf(nil, `[{"op":"replace","path":"/metadata/managedFields/0/manager","value":"m%d"}]`,
				time.Now().UnixNano())
			_ = w.live.Patch(w.ctx, w.child(name), client.RawPatch(types.JSONPatchType, rename))
		}
		next.ServeHTTP(rw, r)
	}
}

// landLate times a write out and keeps it. It lands at the end of the round, after other edits have been reconciled.
func (w *world) landLate(path, name, value string) {
	w.withFault(path, name, value, func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		body, _ := io.ReadAll(r.Body)
		late := r.Clone(w.ctx)
		late.Body = io.NopCloser(bytes.NewReader(body))
		w.mu.Lock()
		w.late = append(w.late, func() { next.ServeHTTP(httptest.NewRecorder(), late) })
		w.mu.Unlock()
		rw.WriteHeader(http.StatusGatewayTimeout)
	})
	w.causeWrite(path, name, value+"b")
	w.giveTimeToConverge(name)
}

func (w *world) landLateWrites() {
	w.mu.Lock()
	late := w.late
	w.late = nil
	w.mu.Unlock()
	for _, land := range late {
		land()
	}
}
