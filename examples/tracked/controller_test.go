package main

import (
	"context"
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/envtest"
	v1 "github.com/quietwatch/quietwatch/examples/tracked/api/v1"
)

var _ = Describe("The inventory controller", func() {
	var (
		namespace            string
		inventory, bystander *v1.Inventory
		output               *corev1.ConfigMap
	)
	shop := map[string]string{"app": "shop"}
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
	wakeItAlone := func() types.GomegaMatcher { return And(wake(inventory), Not(wake(bystander))) }

	BeforeEach(func(ctx SpecContext) {
		var err error
		namespace, err = env.NewNamespace(ctx)
		Expect(err).NotTo(HaveOccurred())
		inventory = &v1.Inventory{ObjectMeta: named("shop"), Spec: finding("named", "shop")}
		bystander = &v1.Inventory{ObjectMeta: named("blog"), Spec: finding("other", "blog")}
		output = &corev1.ConfigMap{ObjectMeta: named("shop")}
		create(ctx, inventory)
		create(ctx, bystander)
	})

	DescribeTableSubtree("with a source", func(key string, blank client.Object) {
		source := func(name string, labels map[string]string) client.Object {
			obj := blank.DeepCopyObject().(client.Object)
			obj.SetNamespace(namespace)
			obj.SetName(name)
			obj.SetLabels(maps.Clone(labels))
			setToken(obj, "first")
			return obj
		}
		text := func(ctx context.Context) string { return refresh(ctx, output).Data[key] }

		It("wakes when a named one arrives, changes or goes, and not for its labels", func(ctx SpecContext) {
			Expect(text(ctx)).To(Equal("named missing\n"))
			obj := source("named", nil)
			Expect(create(ctx, obj)).To(And(wakeItAlone(), Not(envtest.HaveRequeued())))
			before := text(ctx)
			Expect(before).To(MatchRegexp(`^named keys=TOKEN digest=[0-9a-f]{32}\n$`)) // so no value

			Expect(edit(ctx, obj, func() { obj.SetLabels(map[string]string{"team": "a"}) })).To(envtest.BeQuiet())
			Expect(edit(ctx, obj, func() { setToken(obj, "second") })).To(wakeItAlone())
			Expect(text(ctx)).NotTo(Equal(before))

			Expect(remove(ctx, obj)).To(wakeItAlone())
			Expect(text(ctx)).To(Equal("named missing\n"))
		})

		It("wakes when one enters the selection, changes within it or leaves it", func(ctx SpecContext) {
			obj := source("picked", nil)
			Expect(create(ctx, obj)).To(envtest.BeQuiet())
			Expect(edit(ctx, obj, func() { obj.SetLabels(maps.Clone(shop)) })).To(wakeItAlone())
			before := text(ctx)
			Expect(before).To(HavePrefix("named missing\npicked keys=TOKEN digest="))

			Expect(edit(ctx, obj, func() { setToken(obj, "second") })).To(wakeItAlone())
			Expect(text(ctx)).NotTo(Equal(before))

			Expect(edit(ctx, obj, func() { obj.SetLabels(nil) })).To(wakeItAlone())
			Expect(text(ctx)).To(Equal("named missing\n"))
			Expect(edit(ctx, obj, func() { setToken(obj, "third") })).To(envtest.BeQuiet())
		})

		It("sleeps through another namespace, and through what it no longer reads", func(ctx SpecContext) {
			elsewhere := source("named", shop)
			elsewhere.SetNamespace(metav1.NamespaceDefault)
			Expect(create(ctx, elsewhere)).To(envtest.BeQuiet())

			Expect(edit(ctx, inventory, func() { inventory.Spec = finding("next", "next") })).To(wakeItAlone())
			Expect(create(ctx, source("named", shop))).To(envtest.BeQuiet())
			Expect(create(ctx, source("next", nil))).To(wakeItAlone())

			remove(ctx, inventory)
			Expect(remove(ctx, source("next", nil))).To(envtest.BeQuiet())
		})

		It("gives equal values different digests", func(ctx SpecContext) {
			obj := source("named", nil)
			create(ctx, obj)
			before := text(ctx)
			remove(ctx, obj)
			create(ctx, source("named", nil))
			Expect(text(ctx)).To(And(HavePrefix("named keys=TOKEN"), Not(Equal(before))))
		})
	},
		Entry("that is a Secret", "secrets", &corev1.Secret{}),
		Entry("that is a ConfigMap", "configMaps", &corev1.ConfigMap{}),
	)

	It("repairs an output that is edited, disowned or deleted", func(ctx SpecContext) {
		want := refresh(ctx, output).DeepCopy()
		for _, damage := range []func(){
			func() { output.Data = map[string]string{"secrets": "edited", "extra": "added"} },
			func() { output.BinaryData = map[string][]byte{"blob": {0}} },
			func() { output.OwnerReferences = nil },
			func() { output.Labels = nil },
		} {
			Expect(edit(ctx, output, damage)).To(wakeItAlone())
			output = refresh(ctx, &corev1.ConfigMap{ObjectMeta: named("shop")})
			Expect(output).To(And(HaveField("Data", want.Data), HaveField("BinaryData", BeEmpty()),
				HaveField("OwnerReferences", want.OwnerReferences), HaveField("Labels", want.Labels)))
		}
		Expect(remove(ctx, output)).To(wakeItAlone())
		Expect(refresh(ctx, output).Data).To(Equal(want.Data))
	})

	It("says when its output cannot be written, and wakes when that is deleted", func(ctx SpecContext) {
		edit(ctx, output, func() { output.Data, output.Immutable = nil, ptr.To(true) })
		Expect(ready(ctx, inventory)).To(Equal("False Rejected"))
		Expect(remove(ctx, output)).To(wakeItAlone())
		Expect(ready(ctx, inventory)).To(Equal("True Rendered"))
	})

	It("leaves someone else's ConfigMap alone, and wakes when the name is free", func(ctx SpecContext) {
		theirs := &corev1.ConfigMap{ObjectMeta: named("taken"), Data: map[string]string{"keep": "me"}}
		late := &v1.Inventory{ObjectMeta: named("taken")}
		create(ctx, theirs)
		create(ctx, late)
		Expect(ready(ctx, late)).To(Equal("False NameTaken"))
		Expect(refresh(ctx, theirs).Data).To(Equal(map[string]string{"keep": "me"}))

		Expect(remove(ctx, theirs)).To(wake(late))
		Expect(ready(ctx, late)).To(Equal("True Rendered"))
	})

	It("reports a malformed selector", func(ctx SpecContext) {
		edit(ctx, inventory, func() { inventory.Spec = finding("named", "not a label") })
		Expect(ready(ctx, inventory)).To(Equal("False InvalidSelector"))
		Expect(inventory.Status.Conditions[0].Message).To(HavePrefix("spec.secrets: correct the selector"))
	})

	It("settles when it selects its own output", NodeTimeout(30*time.Second), func(ctx SpecContext) {
		edit(ctx, inventory, func() { inventory.Spec.ConfigMaps = v1.Sources{Selector: &metav1.LabelSelector{}} })
		Expect(refresh(ctx, output).Data["configMaps"]).To(Equal("blog rendered\nshop rendered\n"))
	})

	It("sleeps through its own status, and writes nothing when woken for no change", func(ctx SpecContext) {
		Expect(editStatus(ctx, inventory, func() {
			meta.SetStatusCondition(&inventory.Status.Conditions,
				metav1.Condition{Type: "Audited", Status: metav1.ConditionTrue, Reason: "Audited"})
		})).To(envtest.BeQuiet())

		runs := edit(ctx, inventory, func() { inventory.Labels = map[string]string{"team": "a"} })
		Expect(runs).To(And(wakeItAlone(), Not(envtest.HaveWritten())))
	})
})

func wake(inventory *v1.Inventory) types.GomegaMatcher {
	return envtest.HaveReconciled("inventory", client.ObjectKeyFromObject(inventory))
}

func ready(ctx context.Context, inventory *v1.Inventory) string {
	GinkgoHelper()
	condition := meta.FindStatusCondition(refresh(ctx, inventory).Status.Conditions, v1.Ready)
	Expect(condition).NotTo(BeNil())
	return string(condition.Status) + " " + condition.Reason
}

// finding finds Secrets and ConfigMaps alike, by one name and by one app label.
func finding(name, app string) v1.InventorySpec {
	sources := v1.Sources{
		Names:    []string{name},
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
	}
	return v1.InventorySpec{Secrets: sources, ConfigMaps: *sources.DeepCopy()}
}

func setToken(obj client.Object, value string) {
	switch obj := obj.(type) {
	case *corev1.Secret:
		obj.Data = map[string][]byte{"TOKEN": []byte(value)}
	case *corev1.ConfigMap:
		obj.Data = map[string]string{"TOKEN": value}
	}
}
