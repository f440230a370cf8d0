package nodeconfig

import tfv1 "tensor-fusion.ai/dra/api/v1"

// Forms returns the latest forms that are asked of the GPUs. Any goroutine may call it.
func (s *Source) Forms() tfv1.GPUForms { return s.spec().Forms }
