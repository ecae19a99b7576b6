package envtest

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Create is [Operator.During] for the creation of obj. Like the three methods below, it writes with the config that was
// given to [NewOperator], without its impersonation.
func (o *Operator) Create(ctx context.Context, obj client.Object) (Activity, error) {
	return o.During(ctx, func() error { return o.client.Create(ctx, obj) })
}

// Delete is [Operator.During] for the deletion of obj.
func (o *Operator) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) (Activity, error) {
	return o.During(ctx, func() error { return o.client.Delete(ctx, obj, opts...) })
}

// Edit is [Operator.During] for an update. It reads obj again, calls change, which alters obj, and writes it.
func (o *Operator) Edit(ctx context.Context, obj client.Object, change func()) (Activity, error) {
	return o.edit(ctx, obj, change, func() error { return o.client.Update(ctx, obj) })
}

// EditStatus is [Operator.Edit] through the status subresource.
func (o *Operator) EditStatus(ctx context.Context, obj client.Object, change func()) (Activity, error) {
	return o.edit(ctx, obj, change, func() error { return o.client.Status().Update(ctx, obj) })
}

func (o *Operator) edit(ctx context.Context, obj client.Object, change func(), write func() error) (Activity, error) {
	return o.During(ctx, func() error {
		if err := o.client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		change()
		return write()
	})
}
