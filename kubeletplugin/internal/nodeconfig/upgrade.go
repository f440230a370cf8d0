package nodeconfig

import "tensor-fusion.ai/dra/internal/driverupgrade"

// DriverUpgrade returns how far the GPU Operator is with the node. Any goroutine may call it.
func (s *Source) DriverUpgrade() driverupgrade.Stage {
	if nodes := s.nodes.list(); len(nodes) > 0 {
		return driverupgrade.StageOf(nodes[0])
	}
	return driverupgrade.None
}
