// Package api has the kinds of the other packages in review.
package api

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type CommonStatus struct {
	Conditions []metav1.Condition `json:"conditions"`
}

func (s *CommonStatus) Set(c metav1.Condition) { s.Conditions = append(s.Conditions, c) }

type Endpoint struct{ Host string }

func (e *Endpoint) IsSet() bool { return e.Host != "" }

type DatabaseStatus struct {
	CommonStatus `json:",inline"`
	Phase        string   `json:"phase"`
	Owner        string   `json:"owner"`
	Endpoint     Endpoint `json:"endpoint"`
}

func (s *DatabaseStatus) DeepCopyInto(out *DatabaseStatus) { *out = *s }

// +kubebuilder:subresource:status
type Database struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status DatabaseStatus `json:"status"`
}

func (d *Database) DeepCopyObject() runtime.Object     { return d }
func (d *Database) GetConditions() []metav1.Condition  { return d.Status.Conditions }
func (d *Database) SetConditions(c []metav1.Condition) { d.Status.Conditions = c }

type AppStatus struct {
	CommonStatus `json:",inline"`
	Deployment   appsv1.DeploymentStatus `json:"deployment"`
}

// +kubebuilder:subresource:status
type App struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status AppStatus `json:"status"`
}

func (a *App) DeepCopyObject() runtime.Object { return a }
