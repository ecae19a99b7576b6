package intercept

import (
	"bytes"
	"sync"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quietwatch/quietwatch/internal/object/fieldpath"
)

// Body is what a write sends. It is encoded and parsed at most once, and only if someone asks.
type Body struct {
	encoded, parsed sync.Once
	encode          func() ([]byte, error)
	data            []byte
	fields          map[string]any
}

// NewBody returns a Body that encode provides.
func NewBody(encode func() ([]byte, error)) *Body { return &Body{encode: encode} }

// Bytes returns nil if the body is not known. The receiver may be nil.
func (b *Body) Bytes() []byte {
	if b == nil {
		return nil
	}
	b.encoded.Do(func() {
		if data, err := b.encode(); err == nil { // Otherwise the write fails too.
			b.data = data
		}
		b.encode = nil
	})
	return b.data
}

// set gives the body, unless it has been encoded already.
func (b *Body) set(data []byte) { b.encoded.Do(func() { b.data, b.encode = data, nil }) }

// Fields returns nil unless the body is an object. The result must not be changed.
func (b *Body) Fields() map[string]any {
	if b.Bytes() == nil {
		return nil
	}
	b.parsed.Do(func() {
		var fields map[string]any
		// An apply may be YAML. ToJSON leaves JSON alone.
		if data, err := yaml.ToJSON(b.data); err == nil && json.Unmarshal(data, &fields) == nil {
			b.fields = fields
		}
	})
	return b.fields
}

// Mentions reports whether the path's names occur in the body as keys of JSON, in that order.
func (b *Body) Mentions(path fieldpath.Path) bool {
	rest, found := b.Bytes(), false
	for _, step := range path {
		if step.Each {
			break // A patch that names a list counts as naming all of it.
		}
		if _, rest, found = bytes.Cut(rest, []byte(`"`+step.Name+`":`)); !found {
			break
		}
	}
	return found
}

// recordedPatch keeps the data that the client asks it for, so that a patch is not computed twice.
type recordedPatch struct {
	client.Patch
	body *Body
}

func (p recordedPatch) Data(obj client.Object) ([]byte, error) {
	data, err := p.Patch.Data(obj)
	p.body.set(data)
	return data, err
}
