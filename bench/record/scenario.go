package main

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/quietwatch/quietwatch/bench"
	"github.com/quietwatch/quietwatch/internal/testing/testapi"
)

func shop() metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: "shop"} }

func newWidget(image string) *testapi.Widget {
	flags := map[string]string{bench.CacheFlag: "off"}
	return &testapi.Widget{ObjectMeta: shop(), Spec: testapi.Spec{Value: image, Size: 2, Flags: flags}}
}

func newSecret(password string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: shop(), Data: map[string][]byte{"password": []byte(password)}}
}

func newNode() *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}
	node.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse},
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
	}
	return node
}

func (r *recorder) play() {
	for _, kind := range []client.Object{&testapi.Widget{}, &appsv1.Deployment{}, &corev1.Secret{}, &corev1.Node{}} {
		r.connect(kind)
	}
	user, world := r.as("user"), &r.world

	r.step = "create"
	r.as("kubelet").create(newNode())
	user.create(newSecret("first"))
	user.create(newWidget("shop:1"))
	r.operate()
	r.rollOut()

	r.step = "new image"
	edit(user, world.Widget, func(w *testapi.Widget) { w.Spec.Value = "shop:2" })
	r.rollOut()
	r.step = "Deployment scaled by hand"
	edit(user, world.Deployment, func(d *appsv1.Deployment) { *d.Spec.Replicas = 5 })

	r.step = "heartbeats"
	for range 12 {
		r.heartbeat()
	}
	r.step = "disk pressure"
	r.heartbeat(r.condition(corev1.NodeDiskPressure, corev1.ConditionTrue))
	r.heartbeat(r.condition(corev1.NodeDiskPressure, corev1.ConditionFalse))
	r.step = "Node down and up"
	r.heartbeat(r.condition(corev1.NodeReady, corev1.ConditionFalse))
	r.heartbeat(r.condition(corev1.NodeReady, corev1.ConditionTrue))

	for _, value := range []string{"second", "third"} {
		for _, key := range []string{"token", "password"} {
			r.step = "rotate " + key
			edit(user, world.Secret, func(s *corev1.Secret) { s.Data[key] = []byte(value) })
		}
	}
	for _, value := range []string{"on", "off"} {
		for _, flag := range []string{"ui.dark", bench.CacheFlag} {
			r.step = "flip " + flag
			edit(user, world.Widget, func(w *testapi.Widget) { w.Spec.Flags[flag] = value })
		}
	}
	r.rollOut()

	r.step = "label"
	edit(user, world.Widget, func(w *testapi.Widget) { w.Labels = map[string]string{"team": "sales"} })
	r.step = "another controller's finalizer"
	edit(r.as("backup"), world.Widget, func(w *testapi.Widget) { controllerutil.AddFinalizer(w, "example.com/backup") })
	r.step = "finalizers stripped"
	edit(user, world.Widget, func(w *testapi.Widget) { w.Finalizers = nil })

	r.step = "delete and recreate"
	user.remove(world.Widget.DeepCopy())
	r.operate()
	user.create(newWidget("shop:3"))
	r.operate()
	r.rollOut()

	r.step = "delete and recreate, merged by a relist"
	user.replaceUnseen(world.Widget.DeepCopy(), newWidget("shop:4"))
	user.replaceUnseen(world.Secret.DeepCopy(), newSecret("fourth"))
}
