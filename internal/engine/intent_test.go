package engine

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/intercept"
)

func decode(t *testing.T, content, version string) client.Object {
	t.Helper()
	if content == "" {
		return nil
	}
	u := &unstructured.Unstructured{}
	if err := json.Unmarshal([]byte(content), &u.Object); err != nil {
		t.Fatal(err)
	}
	u.SetResourceVersion(version)
	return u
}

func TestExplains(t *testing.T) {
	patch := func(kind types.PatchType, body string) intercept.Write {
		return intercept.Write{
			Verb: intercept.Patch, PatchType: kind, Version: "1",
			Body: intercept.NewBody(func() ([]byte, error) { return []byte(body), nil }),
		}
	}
	merge := func(body string) intercept.Write { return patch(types.MergePatchType, body) }
	strategic := func(body string) intercept.Write { return patch(types.StrategicMergePatchType, body) }
	update := func(version string) intercept.Write {
		w := patch("", `{"a":2,"b":1}`)
		w.Verb, w.Version = intercept.Update, version
		return w
	}
	apply := patch(types.ApplyPatchType, "a: 2")
	steps := patch(types.JSONPatchType, `[{"op":"add","path":"/a","value":2}]`)
	const (
		old, mine, both = `{"a":1,"b":1}`, `{"a":2,"b":1}`, `{"a":2,"b":2}`
		list, setY      = `{"l":[{"name":"x","v":1},{"name":"y","v":1}]}`, `{"l":[{"name":"y","v":2}]}`
		applier         = `{"metadata":{"managedFields":[{"operation":"Apply"}]}}`
		updater         = `{"metadata":{"managedFields":[{"operation":"Update"}]}}`
		shared          = `{"metadata":{"managedFields":[{"operation":"Apply"},{"operation":"Update"}]}}`
	)
	type verdict int
	const (
		never verdict = iota
		unlessBlind
		always
	)
	for name, c := range map[string]struct {
		write         intercept.Write
		before, after string
		want          verdict
	}{
		"create":                      {intercept.Write{Verb: intercept.Create}, "", mine, always},
		"create seen as an update":    {intercept.Write{Verb: intercept.Create}, old, mine, never},
		"apply that creates":          {apply, "", applier, always},
		"apply to a shared object":    {apply, "", shared, never},
		"apply to another's object":   {apply, "", updater, never},
		"apply with no managers":      {apply, "", mine, never},
		"patch seen as a create":      {merge(mine), "", applier, never},
		"update of the old version":   {update("1"), old, both, always},
		"update of a later version":   {update("2"), old, mine, never},
		"unlocked update":             {update(""), old, mine, unlessBlind},
		"unlocked update and more":    {update(""), old, both, never},
		"patch of the old version":    {merge(`{"metadata":{"resourceVersion":"1"}}`), old, both, always},
		"patch of a later version":    {merge(`{"a":2,"metadata":{"resourceVersion":"2"}}`), old, mine, never},
		"patch":                       {merge(`{"a":2}`), old, mine, unlessBlind},
		"patch and another change":    {merge(`{"a":2}`), old, both, never},
		"patch and a default":         {merge(`{"a":2}`), old, `{"a":2,"b":1,"c":1}`, never},
		"patch and a removal":         {merge(`{"a":2}`), old, `{"a":2}`, never},
		"patch that changed nothing":  {merge(`{"b":1}`), old, mine, never},
		"patch altered by the server": {merge(`{"a":3}`), old, mine, never},
		"empty patch":                 {merge(`{}`), old, mine, never},
		"malformed patch":             {merge(`{`), old, mine, never},
		"null that removes":           {merge(`{"a":null}`), old, `{"b":1}`, unlessBlind},
		"null that did not remove":    {merge(`{"a":null}`), old, mine, never},
		"zero that is left out":       {merge(`{"a":0}`), old, `{"b":1}`, unlessBlind},
		"last key of a map":           {merge(`{"m":{"a":null}}`), `{"m":{"a":1}}`, `{}`, unlessBlind},
		"map emptied by another":      {merge(`{"m":{}}`), `{"m":{"a":1}}`, `{}`, never},
		"new generation":              {merge(`{"a":2}`), old, `{"a":2,"b":1,"metadata":{"generation":2}}`, unlessBlind},
		"apply in YAML":               {apply, old, mine, unlessBlind},
		"apply and another change":    {apply, old, both, never},
		"JSON patch":                  {steps, old, mine, unlessBlind},
		"JSON patch and more":         {steps, old, both, never},
		"malformed JSON patch":        {patch(types.JSONPatchType, `[`), old, mine, never},
		"whole list":                  {merge(setY), list, setY, unlessBlind},
		"element": {
			strategic(setY), list, `{"l":[{"name":"x","v":1},{"name":"y","v":2}]}`, unlessBlind,
		},
		"element and its neighbour": {
			strategic(setY), list, `{"l":[{"name":"x","v":2},{"name":"y","v":2}]}`, never,
		},
		"element and another's field": {
			strategic(setY), list, `{"l":[{"name":"x","v":1},{"name":"y","v":2,"w":1}]}`, never,
		},
		"element and a reordering": {
			strategic(setY), list, `{"l":[{"name":"y","v":2},{"name":"x","v":1}]}`, never,
		},
		"element removed by another": {
			strategic(`{"l":[{"name":"x"}]}`), list, `{"l":[{"name":"x","v":1}]}`, never,
		},
		"element replaced by another": {
			strategic(`{"l":[{"name":"z","v":1}]}`), list, `{"l":[{"name":"x","v":1},{"name":"z","v":1}]}`, never,
		},
		"key removed by another":     {merge(`{"m":{"a":1}}`), `{"m":{"a":1,"b":1}}`, `{"m":{"a":1}}`, never},
		"new map":                    {merge(`{"m":{"a":1,"n":{}}}`), `{}`, `{"m":{"a":1,"n":{}}}`, unlessBlind},
		"list emptied":               {merge(`{"l":[]}`), list, `{}`, unlessBlind},
		"list emptied by another":    {strategic(`{"l":[]}`), list, `{}`, never},
		"value appended":             {strategic(`{"l":["b"]}`), `{"l":["a"]}`, `{"l":["a","b"]}`, unlessBlind},
		"value replaced by another":  {strategic(`{"l":["b"]}`), `{"l":["a"]}`, `{"l":["b"]}`, never},
		"merged list cut by another": {strategic(setY), list, setY, never},
	} {
		t.Run(name, func(t *testing.T) {
			asked, before, after := newIntent(&c.write), decode(t, c.before, "1"), decode(t, c.after, "3")
			for blind, want := range map[bool]bool{false: c.want != never, true: c.want == always} {
				if got := asked.explains(before, after, blind); got != want {
					t.Errorf("blind %t: got %t, want %t", blind, got, want)
				}
			}
		})
	}
}
