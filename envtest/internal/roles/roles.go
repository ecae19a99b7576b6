// Package roles gives a new user the rights of the roles in some files.
package roles

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// markerGroup has no resources. A right in it shows that the API server has noticed both a role and its binding.
const markerGroup = "envtest.quietwatch.dev"

// rights are rules by their namespace, which is empty for the whole cluster.
type rights map[string][]rbacv1.PolicyRule

// Grant returns the name of the user, once the rights apply.
func Grant(ctx context.Context, admin *rest.Config, paths []string) (user string, err error) {
	if len(paths) == 0 {
		return "", errors.New("no paths: pass the files that hold the operator's roles, such as config/rbac/role.yaml")
	}
	wanted := rights{}
	for _, path := range paths {
		if err := wanted.readPath(path); err != nil {
			return "", err
		}
	}
	c, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return "", err
	}
	user = "operator-" + rand.String(10)
	for namespace, rules := range wanted {
		if err := grant(ctx, c, user, namespace, rules); err != nil {
			return "", fmt.Errorf("granting the rights in %q: %w", paths, err)
		}
	}
	return user, nil
}

func (r rights) readPath(path string) error {
	files := []string{path}
	if entries, err := os.ReadDir(path); err == nil {
		files = nil
		for _, entry := range entries {
			if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name()))) {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	total := 0
	for _, file := range files {
		count, err := r.readFile(file)
		if err != nil {
			return fmt.Errorf("reading %s: %w", file, err)
		}
		total += count
	}
	if total == 0 {
		return fmt.Errorf("%s holds no Role and no ClusterRole", path)
	}
	return nil
}

func (r rights) readFile(file string) (count int, err error) {
	data, err := os.ReadFile(file) //nolint:gosec // The test names its own files.
	if err != nil {
		return 0, err
	}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
		var m manifest
		if err := decoder.Decode(&m); errors.Is(err, io.EOF) {
			return count, nil
		} else if err != nil {
			return 0, err
		}
		n, err := r.add(m)
		if count += n; err != nil {
			return 0, err
		}
	}
}

// manifest is a role, or a list such as kubectl get writes. A Role has the fields of a ClusterRole.
type manifest struct {
	rbacv1.ClusterRole
	Items []manifest `json:"items"`
}

func (r rights) add(m manifest) (count int, _ error) {
	switch {
	case m.AggregationRule != nil:
		return 0, fmt.Errorf("the ClusterRole %q is aggregated from others: pass those instead", m.Name)
	case m.Kind == "ClusterRole":
		r[""], count = append(r[""], m.Rules...), 1
	case m.Kind == "Role":
		namespace := cmp.Or(m.Namespace, metav1.NamespaceDefault)
		r[namespace], count = append(r[namespace], m.Rules...), 1
	}
	for _, item := range m.Items {
		item.Kind = cmp.Or(item.Kind, strings.TrimSuffix(m.Kind, "List")) // The API server leaves it out in a RoleList.
		n, err := r.add(item)
		if count += n; err != nil {
			return 0, err
		}
	}
	return count, nil
}

func grant(ctx context.Context, c kubernetes.Interface, user, namespace string, rules []rbacv1.PolicyRule) error {
	marker := &authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: "get", Group: markerGroup, Resource: "in-" + namespace,
	}
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: user + ":" + marker.Resource},
		Rules: append(rules, rbacv1.PolicyRule{
			Verbs: []string{marker.Verb}, APIGroups: []string{marker.Group}, Resources: []string{marker.Resource},
		}),
	}
	if _, err := c.RbacV1().ClusterRoles().Create(ctx, role, metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := bind(ctx, c, user, namespace, role.Name); err != nil {
		return err
	}
	review := &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: marker},
	}
	return wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		answer, err := c.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	})
}

func bind(ctx context.Context, c kubernetes.Interface, user, namespace, role string) error {
	name, opts := metav1.ObjectMeta{Name: role}, metav1.CreateOptions{}
	ref, subjects := rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	if namespace == "" {
		binding := &rbacv1.ClusterRoleBinding{ObjectMeta: name, RoleRef: ref, Subjects: subjects}
		_, err := c.RbacV1().ClusterRoleBindings().Create(ctx, binding, opts)
		return err
	}
	_, err := c.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, opts)
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	binding := &rbacv1.RoleBinding{ObjectMeta: name, RoleRef: ref, Subjects: subjects}
	_, err = c.RbacV1().RoleBindings(namespace).Create(ctx, binding, opts)
	return err
}
