package api

// What users put on the pods of a gang that has several owners. docs/gangs.md describes each.
const (
	// LabelGang names the pod's gang within its namespace. The operator sets it on
	// the members of a JobSet, a RayCluster or a LeaderWorkerSet's group.
	LabelGang = Domain + "/gang"
	// AnnotationGangLeader is "true" on a member that must run before the others are created.
	AnnotationGangLeader = Domain + "/gang-leader"
	// AnnotationGangWorkerTemplate names the PodTemplate that a leader's workers are like.
	AnnotationGangWorkerTemplate = Domain + "/gang-worker-template"
)

// What the webhook writes on the pods of such a gang.
const (
	// AnnotationGangID tells the gang from others, and from earlier attempts of its name.
	AnnotationGangID = Domain + "/gang-id"
	// AnnotationGangMember records the pod's part in its gang, and the members that
	// are created later, as versioned JSON.
	AnnotationGangMember = Domain + "/gang-member"
)
