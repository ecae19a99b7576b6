package main

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/builder"
	"github.com/quietwatch/quietwatch/envtest"
)

func TestOperator(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "An operator that depends on quietwatch")
}

var _ = It("wakes for what it reads and owns, and for nothing else", func(ctx SpecContext) {
	ctrl.SetLogger(GinkgoLogr)
	env, err := envtest.Start(ctx, envtest.Options{})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(env.Stop)
	namespace, err := env.NewNamespace(ctx)
	Expect(err).NotTo(HaveOccurred())

	login := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "login"},
		Data:       map[string][]byte{"user": []byte("first"), "password": []byte("old")},
	}
	account := &corev1.ServiceAccount{
		ObjectMeta:       metav1.ObjectMeta{Namespace: namespace, Name: "web"},
		ImagePullSecrets: []corev1.LocalObjectReference{{Name: login.Name}},
	}
	key, list := client.ObjectKeyFromObject(account), &corev1.ConfigMap{}
	Expect(env.Client.Create(ctx, login)).To(Succeed())
	Expect(env.Client.Create(ctx, account)).To(Succeed())

	op, err := envtest.NewOperator(env.Config, builder.Instrument(ctrl.Options{
		Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
	}))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(op.Stop)
	Expect(setUp(op.Manager)).To(Succeed())
	Expect(op.Start(ctx)).To(Succeed())
	updateLogin := func() error { return env.Client.Update(ctx, login) }

	By("sleeping through a key that it does not read")
	login.Data["password"] = []byte("new")
	Expect(op.During(ctx, updateLogin)).To(envtest.BeQuiet())

	By("following the key that it reads")
	login.Data["user"] = []byte("second")
	Expect(op.During(ctx, updateLogin)).To(envtest.HaveReconciled("logins", key))
	Expect(env.Client.Get(ctx, key, list)).To(Succeed())
	Expect(list.Data).To(Equal(map[string]string{"login": "second"}))

	By("putting back a deleted child")
	Expect(op.During(ctx, func() error { return env.Client.Delete(ctx, list) })).To(envtest.HaveWritten("logins"))
	Expect(env.Client.Get(ctx, key, list)).To(Succeed())

	Expect(op.Audit(ctx, account, login, list)).To(envtest.MissNothing())
}, SpecTimeout(8*time.Minute)) // a first run fetches the servers
