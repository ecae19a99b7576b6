package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

var (
	scheme  = testapi.Scheme()
	widgets = schema.GroupResource{Resource: "widgets"}
)

// fakeCluster has only the methods that package external calls. The type of a recorder differs between the versions of
// controller-runtime.
type fakeCluster[Recorder any] struct {
	cluster.Cluster
	*replica
}

func clusterOf[Recorder any](r *replica, _ func(cluster.Cluster, string) Recorder) fakeCluster[Recorder] {
	return fakeCluster[Recorder]{replica: r}
}

func (c fakeCluster[_]) GetScheme() *k8sruntime.Scheme { return scheme }
func (c fakeCluster[_]) GetClient() client.Client      { return server{replica: c.replica} }
func (c fakeCluster[_]) GetAPIReader() client.Reader   { return server{replica: c.replica, live: true} }

func (c fakeCluster[Recorder]) GetEventRecorder(string) Recorder {
	return any(recorder{replica: c.replica}).(Recorder)
}

type recorder struct {
	*events.FakeRecorder // for the methods that are not called
	*replica
}

func (r recorder) Eventf(_, _ k8sruntime.Object, _, _, _, note string, args ...any) {
	r.report(fmt.Sprintf(note, args...))
}

// server is the API server as one replica calls it. Every write is locked to a version, as all of the library's are.
type server struct {
	client.Client
	*replica
	live bool
}

func (s server) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	c := cachedRead
	if s.live {
		c = liveRead
	}
	_, err := s.do(c, "", func() (string, error) {
		version := len(s.world.versions) - 1 - s.fault.behind
		if !s.live {
			s.cached, s.queued = version, s.queued || s.fault.behind > 0
		}
		if s.latest = version; len(s.calls) == 1 {
			s.first = version
		}
		if s.world.versions[version] == nil {
			return "", apierrors.NewNotFound(widgets, key.Name)
		}
		s.world.versions[version].DeepCopyInto(into.(*widget))
		return "", nil
	})
	return err
}

func (s server) Patch(ctx context.Context, obj client.Object, p client.Patch, _ ...client.PatchOption) error {
	var body struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
			Finalizers      *[]string          `json:"finalizers"`
		} `json:"metadata"`
	}
	data, err := p.Data(obj)
	if err = errors.Join(err, json.Unmarshal(data, &body)); err != nil {
		return err
	}
	sent := body.Metadata
	// The library assumes that the withdrawal of an attempt does not land after its deadline. Other writes may.
	if sent.Annotations == nil || sent.Annotations[attemptKey] != nil {
		ctx = context.Background()
	}
	attempt := ptr.Deref(sent.Annotations[attemptKey], "")
	return s.write(ctx, patch, attempt, sent.ResourceVersion, obj, func(stored *widget) {
		if sent.Finalizers != nil {
			stored.Finalizers = *sent.Finalizers
		}
		for key, value := range sent.Annotations {
			if delete(stored.Annotations, key); value != nil {
				metav1.SetMetaDataAnnotation(&stored.ObjectMeta, key, *value)
			}
		}
	})
}

func (s server) write(
	ctx context.Context, c call, subject, lock string, reply client.Object, change func(*widget),
) error {
	var stored *widget
	s.lock, _ = strconv.Atoi(lock)
	_, err := s.do(c, subject, func() (string, error) {
		switch current := s.world.object(); {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case current == nil:
			return "", apierrors.NewNotFound(widgets, reply.GetName())
		case current.ResourceVersion != lock:
			return "", apierrors.NewConflict(widgets, reply.GetName(), errors.New("it has changed"))
		}
		s.world.edit(func(obj *widget) {
			change(obj)
			stored = obj
		})
		if !s.fault.fails {
			s.latest = len(s.world.versions) - 1
		}
		return "", nil
	})
	if err == nil {
		stored.DeepCopyInto(reply.(*widget))
	}
	return err
}

func (s server) Status() client.SubResourceWriter { return statusWriter{server: s} }

type statusWriter struct {
	client.SubResourceWriter
	server server
}

func (s statusWriter) Patch(
	ctx context.Context, o client.Object, _ client.Patch, _ ...client.SubResourcePatchOption,
) error {
	subject := string(reasons(nil, o.(*widget)))
	return s.server.write(ctx, patchStatus, subject, o.GetResourceVersion(), o, func(stored *widget) {
		o.(*widget).Status.DeepCopyInto(&stored.Status)
	})
}
