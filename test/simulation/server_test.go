package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

var (
	scheme  = newScheme()
	widgets = schema.GroupResource{Resource: "widgets"}
)

func newScheme() *k8sruntime.Scheme {
	s := testapi.Scheme()
	s.AddKnownTypeWithName(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Bare"}, &bareWidget{})
	return s
}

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
		s.world.versions[version].DeepCopyInto(widgetOf(into))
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
	if attempt, set := sent.Annotations[attemptKey]; !set || attempt != nil {
		ctx = context.Background()
	}
	_, subject, _ := strings.Cut(string(data), ",") // without the version
	return s.write(ctx, patch, subject, sent.ResourceVersion, obj, func(stored *widget) {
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
		stored.DeepCopyInto(widgetOf(reply))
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
	subject, c := string(reasons(nil, o.(*widget))), patchStatus
	read := s.server.world.versions[must(strconv.Atoi(o.GetResourceVersion()))-1]
	if recordText(read) != recordText(o.(*widget)) {
		c = patchRecord
	}
	if strings.Contains(recordText(o.(*widget)), `"attempt"`) { // It is no withdrawal.
		ctx = context.Background()
	}
	return s.server.write(ctx, c, subject, o.GetResourceVersion(), o, func(stored *widget) {
		o.(*widget).Status.DeepCopyInto(&stored.Status)
	})
}
