package console

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func TestANamespaceBeyondTheBoundIsTriedOnceNamed(t *testing.T) {
	g := NewWithT(t)
	var namespaces []string
	for i := range 1000 {
		namespaces = append(namespaces, fmt.Sprint("team-", i))
	}
	g.Expect(toTry(namespaces, "team-999")).To(And(HaveLen(maxNamespaces+1), ContainElement("team-999")))
	for _, named := range []string{"", "team-3", "absent"} {
		g.Expect(toTry(namespaces, named)).To(Equal(namespaces[:maxNamespaces]))
	}
	g.Expect(namespaces[maxNamespaces]).To(Equal("team-250"), "the snapshot is shared")
}
