package standin

import (
	"context"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// revisionData is what a ControllerRevision holds: a patch that puts a template in place.
type revisionData struct {
	Spec struct {
		Template struct {
			Patch                  string `json:"$patch"`
			corev1.PodTemplateSpec `json:",inline"`
		} `json:"template"`
	} `json:"spec"`
}

// history is the revisions of a StatefulSet or a DaemonSet, the newest last.
type history []*appsv1.ControllerRevision

func (h history) newest() *appsv1.ControllerRevision { return h[len(h)-1] }

// template returns that of the named revision, or nil.
func (h history) template(name string) *corev1.PodTemplateSpec {
	var data revisionData
	for _, revision := range h {
		if revision.Name == name && json.Unmarshal(revision.Data.Raw, &data) == nil {
			return &data.Spec.Template.PodTemplateSpec
		}
	}
	return nil
}

// revise makes the template the owner's newest revision. Each revision has its hash in the given label.
func (c *cluster) revise(
	ctx context.Context, owner client.Object, s *metav1.LabelSelector, template corev1.PodTemplateSpec, label string,
) (history, error) {
	h, err := dependents[*appsv1.ControllerRevision](ctx, c, owner, s, &appsv1.ControllerRevisionList{})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(h, func(a, b *appsv1.ControllerRevision) int { return int(a.Revision - b.Revision) })
	hash, next := hashOf(template), int64(1)
	if len(h) > 0 {
		next = history(h).newest().Revision + 1
	}
	name := owner.GetName() + "-" + hash
	switch at := slices.IndexFunc(h, func(r *appsv1.ControllerRevision) bool { return r.Name == name }); {
	case at >= 0 && at == len(h)-1:
		return h, nil
	case at >= 0:
		revision := h[at]
		revision.Revision = next
		return append(slices.Delete(h, at, at+1), revision), c.Update(ctx, revision)
	}
	var data revisionData
	data.Spec.Template.Patch, data.Spec.Template.PodTemplateSpec = "replace", template
	revision := &appsv1.ControllerRevision{Revision: next, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: name, OwnerReferences: c.controlledBy(owner),
		Labels: merged(template.Labels, map[string]string{label: hash}), Annotations: merged(owner.GetAnnotations()),
	}}
	// The server compares the bytes of the data in an update, and a client without Go types sends the keys sorted.
	sorted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&data)
	if err == nil {
		revision.Data.Raw, err = json.Marshal(sorted)
	}
	if err != nil {
		return nil, err
	}
	return append(h, revision), c.Create(ctx, revision)
}

// truncate deletes the oldest revisions that are not in use, beyond the limit.
func (c *cluster) truncate(ctx context.Context, h history, limit *int32, current string) error {
	unused := slices.DeleteFunc(slices.Clone(h[:len(h)-1]), func(r *appsv1.ControllerRevision) bool {
		return r.Name == current
	})
	for ; limit != nil && len(unused) > int(*limit); unused = unused[1:] {
		if err := c.remove(ctx, unused[0]); err != nil {
			return err
		}
	}
	return nil
}
