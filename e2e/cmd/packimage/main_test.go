package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheImageHasWhatTheDockerfileAdds(t *testing.T) {
	g := NewWithT(t)
	dockerfile, err := os.ReadFile("../../../Dockerfile")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(string(dockerfile)).To(ContainSubstring("tools/dist/product.sh /out "), "both must build the same files")
	lastStage := string(dockerfile[strings.LastIndex(string(dockerfile), "\nFROM "):])
	g.Expect(regexp.MustCompile(`(?m)^[^#\n].*`).FindAllString(lastStage, -1)).To(Equal([]string{
		"FROM debian:bookworm-slim",
		"COPY --from=build " + authorities + " /etc/ssl/certs/",
		"COPY --from=build /out/ /",
	}), "the Dockerfile's last stage has changed: have packimage do the same")

	tree, err := base(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(tree).To(And(HaveKey(authorities), HaveKey("/usr/bin/cp"), HaveKey(HaveSuffix("/libstdc++.so.6"))))
}
