package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type Common struct {
	Phase string `json:"phase"`
}

type SharedStatus struct {
	Conditions []metav1.Condition `json:"conditions"`
}

func (s *SharedStatus) Set(c metav1.Condition) { s.Conditions = append(s.Conditions, c) }

type DatabaseStatus struct {
	Common       `json:",inline"`
	SharedStatus `json:",inline"`
	Host         string `json:"host"`
}

// +kubebuilder:object:root=true
//+kubebuilder:subresource:status

// Database has a status subresource.
type Database struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status DatabaseStatus
}

func (d *Database) Ready() bool { return d.Status.Phase == "Ready" }

func (d *Database) DeepCopyObject() runtime.Object { return d.DeepCopy() }

func (d *Database) DeepCopy() *Database {
	out := &Database{}
	out.Status = d.Status
	return out
}

// App may have none.
type App struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status struct{ Common }
}

func (a *App) DeepCopyObject() runtime.Object { return a }
