package api

// AnnotationDriverUpgrade on a Node is when the operator began to clear it for an upgrade
// of NVIDIA's driver, in RFC 3339. Its NVIDIA cards take no claims while it is there.
const AnnotationDriverUpgrade = Domain + "/driver-upgrade"
