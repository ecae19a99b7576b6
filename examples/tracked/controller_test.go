package main

import (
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
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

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
		Expect(op.Create(ctx, inventory)).Error().To(Succeed())
		Expect(op.Create(ctx, bystander)).Error().To(Succeed())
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
		text := func() string {
			Expect(komega.Get(output)()).To(Succeed())
			return output.Data[key]
		}

		It("wakes when a named one arrives, changes or goes, and not for its labels", func(ctx SpecContext) {
			Expect(text()).To(Equal("named missing\n"))
			obj := source("named", nil)
			Expect(op.Create(ctx, obj)).To(And(wakeItAlone(), Not(envtest.HaveRequeued())))
			before := text()
			Expect(before).To(MatchRegexp(`^named keys=TOKEN digest=[0-9a-f]{32}\n$`)) // so no value

			Expect(op.Edit(ctx, obj, func() { obj.SetLabels(map[string]string{"team": "a"}) })).To(envtest.BeQuiet())
			Expect(op.Edit(ctx, obj, func() { setToken(obj, "second") })).To(wakeItAlone())
			Expect(text()).NotTo(Equal(before))

			Expect(op.Delete(ctx, obj)).To(wakeItAlone())
			Expect(text()).To(Equal("named missing\n"))
		})

		It("wakes when one enters the selection, changes within it or leaves it", func(ctx SpecContext) {
			obj := source("picked", nil)
			Expect(op.Create(ctx, obj)).To(envtest.BeQuiet())
			Expect(op.Edit(ctx, obj, func() { obj.SetLabels(maps.Clone(shop)) })).To(wakeItAlone())
			before := text()
			Expect(before).To(HavePrefix("named missing\npicked keys=TOKEN digest="))

			Expect(op.Edit(ctx, obj, func() { setToken(obj, "second") })).To(wakeItAlone())
			Expect(text()).NotTo(Equal(before))

			Expect(op.Edit(ctx, obj, func() { obj.SetLabels(nil) })).To(wakeItAlone())
			Expect(text()).To(Equal("named missing\n"))
			Expect(op.Edit(ctx, obj, func() { setToken(obj, "third") })).To(envtest.BeQuiet())
		})

		It("sleeps through another namespace, and through what it no longer reads", func(ctx SpecContext) {
			elsewhere := source("named", shop)
			elsewhere.SetNamespace(metav1.NamespaceDefault)
			Expect(op.Create(ctx, elsewhere)).To(envtest.BeQuiet())

			Expect(op.Edit(ctx, inventory, func() { inventory.Spec = finding("next", "next") })).To(wakeItAlone())
			Expect(op.Create(ctx, source("named", shop))).To(envtest.BeQuiet())
			Expect(op.Create(ctx, source("next", nil))).To(wakeItAlone())

			Expect(op.Delete(ctx, inventory)).Error().To(Succeed())
			Expect(op.Delete(ctx, source("next", nil))).To(envtest.BeQuiet())
		})

		It("gives equal values different digests", func(ctx SpecContext) {
			obj := source("named", nil)
			Expect(op.Create(ctx, obj)).Error().To(Succeed())
			before := text()
			Expect(op.Delete(ctx, obj)).Error().To(Succeed())
			Expect(op.Create(ctx, source("named", nil))).Error().To(Succeed())
			Expect(text()).To(And(HavePrefix("named keys=TOKEN"), Not(Equal(before))))
		})
	},
		Entry("that is a Secret", "secrets", &corev1.Secret{}),
		Entry("that is a ConfigMap", "configMaps", &corev1.ConfigMap{}),
	)

	It("repairs an output that is edited, disowned or deleted", func(ctx SpecContext) {
		Expect(komega.Get(output)()).To(Succeed())
		want := output.DeepCopy()
		for _, damage := range []func(){
			func() { output.Data = map[string]string{"secrets": "edited", "extra": "added"} },
			func() { output.BinaryData = map[string][]byte{"blob": {0}} },
			func() { output.OwnerReferences = nil },
			func() { output.Labels = nil },
		} {
			Expect(op.Edit(ctx, output, damage)).To(wakeItAlone())
			Expect(komega.Object(output)()).To(And(HaveField("Data", want.Data), HaveField("BinaryData", BeEmpty()),
				HaveField("OwnerReferences", want.OwnerReferences), HaveField("Labels", want.Labels)))
		}
		Expect(op.Delete(ctx, output)).To(wakeItAlone())
		Expect(komega.Object(output)()).To(HaveField("Data", want.Data))
	})

	It("says when its output cannot be written, and wakes when that is deleted", func(ctx SpecContext) {
		Expect(op.Edit(ctx, output, func() { output.Data, output.Immutable = nil, ptr.To(true) })).Error().To(Succeed())
		Expect(ready(inventory)).To(Equal("False Rejected"))
		Expect(op.Delete(ctx, output)).To(wakeItAlone())
		Expect(ready(inventory)).To(Equal("True Rendered"))
	})

	It("leaves someone else's ConfigMap alone, and wakes when the name is free", func(ctx SpecContext) {
		theirs := &corev1.ConfigMap{ObjectMeta: named("taken"), Data: map[string]string{"keep": "me"}}
		late := &v1.Inventory{ObjectMeta: named("taken")}
		Expect(op.Create(ctx, theirs)).Error().To(Succeed())
		Expect(op.Create(ctx, late)).Error().To(Succeed())
		Expect(ready(late)).To(Equal("False NameTaken"))
		Expect(komega.Object(theirs)()).To(HaveField("Data", map[string]string{"keep": "me"}))

		Expect(op.Delete(ctx, theirs)).To(wake(late))
		Expect(ready(late)).To(Equal("True Rendered"))
	})

	It("reports a malformed selector", func(ctx SpecContext) {
		Expect(op.Edit(ctx, inventory, func() { inventory.Spec = finding("named", "not a label") })).Error().To(Succeed())
		Expect(ready(inventory)).To(Equal("False InvalidSelector"))
		Expect(inventory.Status.Conditions[0].Message).To(HavePrefix("spec.secrets: correct the selector"))
	})

	It("settles when it selects its own output", NodeTimeout(30*time.Second), func(ctx SpecContext) {
		Expect(op.Edit(ctx, inventory, func() { inventory.Spec.ConfigMaps = v1.Sources{Selector: &metav1.LabelSelector{}} })).
			Error().To(Succeed())
		Expect(komega.Get(output)()).To(Succeed())
		Expect(output.Data["configMaps"]).To(Equal("blog rendered\nshop rendered\n"))
	})

	It("sleeps through its own status, and writes nothing when woken for no change", func(ctx SpecContext) {
		Expect(op.EditStatus(ctx, inventory, func() {
			meta.SetStatusCondition(&inventory.Status.Conditions,
				metav1.Condition{Type: "Audited", Status: metav1.ConditionTrue, Reason: "Audited"})
		})).To(envtest.BeQuiet())

		Expect(op.Edit(ctx, inventory, func() { inventory.Labels = map[string]string{"team": "a"} })).
			To(And(wakeItAlone(), Not(envtest.HaveWritten())))
	})
})

func wake(inventory *v1.Inventory) types.GomegaMatcher {
	return envtest.HaveReconciled("inventory", client.ObjectKeyFromObject(inventory))
}

func ready(inventory *v1.Inventory) string {
	GinkgoHelper()
	Expect(komega.Get(inventory)()).To(Succeed())
	condition := meta.FindStatusCondition(inventory.Status.Conditions, v1.Ready)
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
