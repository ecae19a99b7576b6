package enqueue

import "context"

// Controller is what a handler knows about its controller, if this module's builder built that controller.
type Controller struct {
	Name string
	// WakeAll enqueues every For object. It is nil if the controller has no For.
	WakeAll func(context.Context, Queue)
}

type controllerKey struct{}

// WithController tells handlers which controller they serve.
func WithController(ctx context.Context, c *Controller) context.Context {
	return context.WithValue(ctx, controllerKey{}, c)
}

// controllerOf returns the Controller in ctx. With another builder, it returns an empty one and false.
func controllerOf(ctx context.Context) (c *Controller, known bool) {
	if c, known = ctx.Value(controllerKey{}).(*Controller); !known {
		c = &Controller{}
	}
	return c, known
}
