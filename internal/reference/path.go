package reference

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object"
	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

var bareVersion = regexp.MustCompile(`(?i)^v\d+((alpha|beta)\d+)?$`)

// Path is the Reference found at a path in the referrer.
func Path(text string) Reference {
	path, err := fieldpath.Parse(text)
	return Reference{shapes: []*shape{{
		name: fmt.Sprintf("ByPath(%q)", text),
		check: func(referrer client.Object) error {
			if err != nil {
				return err
			}
			return checkPath(path, referrer)
		},
		read: func(referrer client.Object) (pointers []Pointer, _ error) {
			if err != nil {
				return nil, err
			}
			failed := path.Walk(fieldpath.Root(referrer), func(v reflect.Value) error { return collect(&pointers, v) })
			return pointers, failed
		},
	}}}
}

func checkPath(path fieldpath.Path, referrer client.Object) error {
	if object.IsMetadata(referrer) && !path.InMetadata() {
		return fmt.Errorf("path %q: a metadata-only referrer does not have this field (remove OnlyMetadata)", path)
	}
	end, err := path.Resolve(referrer)
	if err != nil || end == nil {
		return err
	}
	if !holdsName(end) {
		return fmt.Errorf("path %q: %s is not a name, a list of names or an object with a name (use ByName)", path, end)
	}
	if parent := path[:len(path)-1]; path[len(path)-1].Name == "name" && !parent.Is("metadata") {
		if t, _ := parent.Resolve(referrer); hasText(fieldpath.Indirect(t), "namespace") {
			return fmt.Errorf("path %q: the namespace next to this name would be ignored (use %q)", path, parent)
		}
	}
	return nil
}

func holdsName(t reflect.Type) bool {
	if t = fieldpath.Indirect(t); t.Kind() == reflect.Slice {
		t = fieldpath.Indirect(t.Elem())
	}
	return t.Kind() == reflect.String || t.Kind() == reflect.Interface || hasText(t, "name")
}

func hasText(t reflect.Type, name string) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	f, ok := fieldpath.Field(t, name)
	return ok && fieldpath.Indirect(f.Type).Kind() == reflect.String
}

func collect(pointers *[]Pointer, v reflect.Value) error {
	switch v = fieldpath.Deref(v); {
	case !v.IsValid():
	case v.Kind() == reflect.String:
		*pointers = append(*pointers, Pointer{Name: v.String()})
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			if err := collect(pointers, v.Index(i)); err != nil {
				return err
			}
		}
	case v.Kind() == reflect.Struct || v.Kind() == reflect.Map:
		text := func(name string) string { return strings.TrimSpace(fieldpath.Text(v, name)) }
		named := Pointer{
			Name: text("name"), Namespace: text("namespace"), Kind: text("kind"),
			Group: group(cmp.Or(text("group"), text("apiGroup")), text("apiVersion")),
		}
		selector, err := selectorBeside(v, named.Name != "")
		if err != nil {
			return err
		}
		if *pointers = append(*pointers, named); selector != nil {
			named.Name, named.Selector = "", selector
			*pointers = append(*pointers, named)
		} else if v.Kind() == reflect.Map && v.Len() > 0 && !fieldpath.Child(v, "name").IsValid() {
			return errors.New("the path ends at an object with no name (use the path of the name, or ByName)")
		}
	default:
		return fmt.Errorf("the path ends at a %s, not at a name (use the path of the name, or ByName)", v.Type())
	}
	return nil
}

// group is nil if neither field says which it is.
func group(name, apiVersion string) *string {
	if name == "" {
		if apiVersion == "" {
			return nil
		}
		if name, _, _ = strings.Cut(apiVersion, "/"); bareVersion.MatchString(name) {
			name = "core"
		}
	}
	if strings.EqualFold(name, "core") {
		name = ""
	}
	return &name
}

// selectorBeside returns the label selector that an object holds beside its name, or nil.
func selectorBeside(reference reflect.Value, named bool) (labels.Selector, error) {
	field := fieldpath.Child(reference, "selector")
	if !fieldpath.Deref(field).IsValid() {
		field = fieldpath.Child(reference, "labelSelector")
	}
	v := fieldpath.Deref(field)
	switch kind := v.Kind(); {
	case kind == reflect.String && v.Len() > 0:
		selector, err := labels.Parse(v.String())
		if err != nil {
			return nil, errMalformedSelector
		}
		return selector, nil
	case kind == reflect.Map && v.IsNil(), kind != reflect.Map && kind != reflect.Struct:
		return nil, nil
	case field.Kind() == reflect.Struct && v.IsZero() && named: // It cannot be nil, so this is how it is left out.
		return nil, nil
	}
	var selector metav1.LabelSelector
	var into any = &selector
	if !fieldpath.Child(v, "matchLabels").IsValid() && !fieldpath.Child(v, "matchExpressions").IsValid() {
		if v.Kind() == reflect.Struct {
			return nil, nil // It selects something other than labels.
		}
		into = &selector.MatchLabels
	}
	if data, err := json.Marshal(v.Interface()); err != nil || json.Unmarshal(data, into) != nil {
		return nil, errMalformedSelector
	}
	pointer, err := Selecting(&selector)
	return pointer.Selector, err
}
