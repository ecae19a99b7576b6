package envtest

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest/internal/audit"
	"github.com/quietwatch/quietwatch/explain"
)

// AuditOptions say what an audit leaves out, tolerates and adds.
type AuditOptions struct {
	// Skip lists what is not edited or deleted. An entry cannot name a Controller or a Reason.
	Skip []Match
	// Accept lists the problems that are reported but do not fail [MissNothing]. An incomplete report still fails.
	Accept []Match
	// Deletions also deletes each object, and creates it again unless the operator does. That finds a child that is not
	// made again, and an object that does not notice when its source goes. Your finalizers really run.
	Deletions bool
	// EditTimeout is how long one edit may take, with all the reconciles that it causes and that are forced after it. The
	// audit then stops, and names the slowest reconcile. The default is 20 seconds.
	EditTimeout time.Duration
}

// Match picks edits, or the problems that they brought to light. A field that is empty matches anything, and a Match
// with no field set is an error. Letter case does not matter, except in Path. In an exploration it picks differences:
// Kind, Object and Path then name what differs, and Deletion matches only a whole object.
type Match struct {
	Controller string
	// Kind and Object name the edited object. For a problem from before the first edit, leave Kind empty, and name the
	// request in Object.
	Kind   schema.GroupKind
	Object client.ObjectKey
	// Path is a field, such as spec.ports[*].name, and all below it.
	Path string
	// Deletion matches only the object's deletion.
	Deletion bool
	Reason   Reason
}

// Audit is [Operator.AuditWith] with no options.
func (o *Operator) Audit(ctx context.Context, objects ...client.Object) (Report, error) {
	return o.audit(ctx, "Audit", AuditOptions{}, objects)
}

// AuditWith looks for missing watches. It edits one field of the objects at a time, and then forces a reconcile of
// every request that has ever run. If a request that the edit did not wake has work to do, a watch is missing. The
// [manual] explains the report and the limits.
//
// It restores the cluster after each edit. It also does so after an error or when the context ends, which may take six
// seconds more, and then returns what it has found beside the error. It logs its progress every ten seconds.
//
// The objects must exist. Edits are sent with the config that was given to NewOperator, without its impersonation,
// which must be allowed to update them.
//
// [manual]: https://github.com/quietwatch/quietwatch/blob/main/docs/audit.md
func (o *Operator) AuditWith(ctx context.Context, opts AuditOptions, objects ...client.Object) (Report, error) {
	return o.audit(ctx, "AuditWith", opts, objects)
}

func (o *Operator) audit(ctx context.Context, name string, opts AuditOptions, objects []client.Object) (Report, error) {
	if len(objects) == 0 {
		return Report{}, fmt.Errorf("envtest: %s: no objects: pass those that the operator reads and writes", name)
	}
	end, err := o.beginStep(name)
	if err != nil {
		return Report{}, err
	}
	defer end()
	defer o.tracker.Hold()()

	found, err := audit.Run(ctx, o.tracker, o.judge, o.Manager.GetScheme(), audit.Options{
		Skip: convert(opts.Skip, Match.internal), Accept: convert(opts.Accept, Match.internal), Deletions: opts.Deletions,
		EditTimeout: opts.EditTimeout,
	}, objects)
	if err != nil {
		err = fmt.Errorf("envtest: %s: %w", name, err)
	}
	if found == nil {
		return Report{}, err
	}
	report := newReport(*found)
	report.Diagnoses, _ = explain.Diagnoses(o.Manager) // Without Instrument, there are none.
	return report, err
}

func (m Match) internal() audit.Match {
	return audit.Match{
		Controller: m.Controller, Kind: m.Kind, Object: m.Object, Path: m.Path, Deletion: m.Deletion,
		Reason: audit.Reason(m.Reason),
	}
}

func convert[From, To any](list []From, one func(From) To) (converted []To) {
	for _, item := range list {
		converted = append(converted, one(item))
	}
	return converted
}
