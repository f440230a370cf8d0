package api

// LabelDriver set to DriverDRA moves a Node or a Namespace from TensorFusion to this
// driver, while the two share a cluster. The operator repeats it on the node's GPUNode
// for as long as TensorFusion must keep off the node.
const (
	LabelDriver = Domain + "/driver"
	DriverDRA   = "dra"
)
