package nodeevents

// GPUsWithheld reports that TensorFusion has some or all of the node's GPUs.
func (r Recorder) GPUsWithheld() {
	r.inform("GPUsWithheld", "Not offering the GPUs that are TensorFusion's: all of them unless the node is labelled tensor-fusion.ai/driver=dra, "+
		"and then those that its pods still use. The GPUNode's annotation tensor-fusion.ai/handover names these pods")
}

// GPUsTakenOver reports the end of GPUsWithheld.
func (r Recorder) GPUsTakenOver() {
	r.inform("GPUsTakenOver", "TensorFusion has none of the node's GPUs any more")
}
