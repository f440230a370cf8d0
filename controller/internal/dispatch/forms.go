package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tensor-fusion.ai/dra/api"
	tfv1 "tensor-fusion.ai/dra/api/v1"
	"tensor-fusion.ai/dra/controller/internal/rounds"
)

// SetForms tells a node's plugin in which modes to offer some of its GPUs, by UUID.
func (w *Writer) SetForms(ctx context.Context, node string, forms map[string]api.Isolation) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var gpuNode tfv1.GPUNode
		if err := w.Live.Get(ctx, client.ObjectKey{Name: node}, &gpuNode); err != nil {
			return err
		}
		gpuNode.Spec.Forms = slices.DeleteFunc(gpuNode.Spec.Forms, func(form tfv1.GPUForm) bool { return forms[form.UUID] != "" })
		for uuid, mode := range forms {
			gpuNode.Spec.Forms = append(gpuNode.Spec.Forms, tfv1.GPUForm{UUID: uuid, Isolation: mode})
		}
		slices.SortFunc(gpuNode.Spec.Forms, func(a, b tfv1.GPUForm) int { return cmp.Compare(a.UUID, b.UUID) })
		return w.Client.Update(ctx, &gpuNode)
	})
	if err != nil {
		return fmt.Errorf("write the forms of GPUNode %s: %w", node, err)
	}
	return nil
}

// Unwritten returns the forms that the cached GPUNodes do not ask for yet, by node and UUID.
func (w *Writer) Unwritten(ctx context.Context, forms map[rounds.Card]rounds.Form) map[string]map[string]api.Isolation {
	byNode := map[string]map[string]api.Isolation{}
	for card, form := range forms {
		var gpuNode tfv1.GPUNode
		err := w.Client.Get(ctx, client.ObjectKey{Name: card.Node}, &gpuNode, client.UnsafeDisableDeepCopy)
		if mode, _ := gpuNode.Spec.Forms.Of(card.UUID); err == nil && mode == form.Mode || err != nil && form.Has {
			continue
		}
		if byNode[card.Node] == nil {
			byNode[card.Node] = map[string]api.Isolation{}
		}
		byNode[card.Node][card.UUID] = form.Mode
	}
	return byNode
}
