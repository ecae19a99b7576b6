package binaries

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/gofrs/flock"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

var names = []string{"kube-apiserver", "etcd", "kubectl"}

// install is a micromamba that notes its arguments, and takes long enough for fetches to overlap.
const install = `PATH=/usr/bin:/bin
echo "$@" >> "$0.calls"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin"
sleep 0.2
for name in kube-apiserver etcd kubectl; do touch "$2/bin/$name"; chmod +x "$2/bin/$name"; done
`

// machine has an empty cache, nothing on its PATH, and an index that serves files.
type machine struct {
	*WithT
	path, index string
	files       map[string][]byte
}

func newMachine(t *testing.T) *machine {
	m := &machine{WithT: NewWithT(t), path: t.TempDir(), files: map[string][]byte{}}
	t.Setenv("PATH", m.path)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv(assetsVariable, "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m.files[r.URL.Path] == nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(m.files[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	m.index = server.URL + "/index"
	return m
}

func (m *machine) micromamba(script string) {
	m.Expect(os.WriteFile(filepath.Join(m.path, "micromamba"), []byte("#!/bin/sh\n"+script), 0o700)).To(Succeed())
}

func (m *machine) calls() [][]byte {
	calls, _ := os.ReadFile(filepath.Join(m.path, "micromamba.calls"))
	return bytes.FieldsFunc(calls, func(r rune) bool { return r == '\n' })
}

func TestVersion(t *testing.T) {
	g := NewWithT(t)
	t.Setenv(versionVariable, "")
	for asked, want := range map[string]string{
		"": "1.34", "1.34": "1.34", "v1.34.3": "1.34.3", " 1.31 ": "1.31", "V1.33": "1.33",
	} {
		g.Expect(Version(asked)).To(Equal(want))
	}
	for _, asked := range []string{"1", "latest", "1.34.x", "../1.34", "1.34 etcd"} {
		g.Expect(Version(asked)).Error().To(MatchError(HavePrefix("KubernetesVersion: %q is not", asked)))
	}
	t.Setenv(versionVariable, " v1.32\n")
	g.Expect(Version(" ")).To(Equal("1.32"))
	g.Expect(Version("1.33")).To(Equal("1.33"))
	t.Setenv(versionVariable, "new")
	g.Expect(Version("")).Error().To(MatchError(HavePrefix(versionVariable)))
}

func TestAssetsComeFirstAndMustBeWhole(t *testing.T) {
	m, assets := newMachine(t), t.TempDir()
	m.micromamba(install)
	t.Setenv(assetsVariable, assets)
	for _, name := range names {
		m.Expect(Find(t.Context(), "1.34", m.index)).Error().
			To(MatchError(And(HavePrefix(assetsVariable), ContainSubstring(filepath.Join(assets, name)))))
		m.Expect(os.WriteFile(filepath.Join(assets, name), nil, 0o700)).To(Succeed())
	}
	m.Expect(Find(t.Context(), "1.34", m.index)).To(Equal(assets))
	m.Expect(m.calls()).To(BeEmpty())
}

func TestCallersShareOneFetchPerVersion(t *testing.T) {
	m := newMachine(t)
	m.micromamba(install)
	var callers errgroup.Group
	for range 4 {
		callers.Go(func() error {
			dir, err := Find(t.Context(), "1.34", m.index)
			if err != nil {
				return err
			}
			return check(dir)
		})
	}
	m.Expect(callers.Wait()).To(Succeed())
	m.Expect(Find(t.Context(), "1.31.2", m.index)).To(BeADirectory())
	m.Expect(m.calls()).To(HaveExactElements(
		ContainSubstring("conda-forge kubernetes-server=1.34 etcd kubernetes-client"),
		ContainSubstring("kubernetes-server=1.31.2 "),
	))
}

func TestUnfinishedOrDamagedFetchIsRepeated(t *testing.T) {
	m := newMachine(t)
	m.micromamba(install + "echo disk full; exit 1")
	m.Expect(Find(t.Context(), "1.34", m.index)).Error().To(MatchError(ContainSubstring("disk full")))

	m.micromamba(install)
	dir, err := Find(t.Context(), "1.34", m.index)
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(m.calls()).To(HaveLen(2))

	// What a cache cleaner and a killed fetch leave behind.
	m.Expect(os.Remove(filepath.Join(dir, "etcd"))).To(Succeed())
	m.Expect(os.CopyFS(filepath.Dir(dir)+".partial", os.DirFS(filepath.Dir(dir)))).To(Succeed())
	m.Expect(Find(t.Context(), "1.34", m.index)).To(Equal(dir))
	m.Expect(check(dir)).To(Succeed())
	m.Expect(filepath.Dir(dir) + ".partial").NotTo(BeADirectory())
}

func TestWaitForAnotherFetchEndsWithTheContext(t *testing.T) {
	m := newMachine(t)
	m.micromamba(install)
	dir, err := Find(t.Context(), "1.34", m.index)
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(os.RemoveAll(dir)).To(Succeed())
	lock := flock.New(filepath.Dir(dir) + ".lock")
	m.Expect(lock.Lock()).To(Succeed())
	defer func() { m.Expect(lock.Close()).To(Succeed()) }()

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	m.Expect(Find(ctx, "1.34", m.index)).Error().To(MatchError(ContainSubstring("waiting for another fetch")))
}

func TestDownload(t *testing.T) {
	version, err := Version("")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	genuine, err := Find(t.Context(), version, "")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())

	m := newMachine(t)
	m.Expect(Find(t.Context(), "1.34", m.index)).Error().To(MatchError(And(
		ContainSubstring("set KUBEBUILDER_ASSETS"), ContainSubstring("micromamba"), ContainSubstring("404"))))

	archive := m.archiveOfScriptsFor(genuine)
	m.files["/index"] = fmt.Appendf(nil,
		"releases: {v1.34.1: {envtest-v1.34.1-%s-%s.tar.gz: {hash: '%x', selfLink: '%s.tgz'}}}",
		runtime.GOOS, runtime.GOARCH, sha512.Sum512(archive), m.index)
	m.files["/index.tgz"] = archive[:len(archive)/2]
	m.Expect(Find(t.Context(), "1.34", m.index)).Error().To(MatchError(ContainSubstring("checksum mismatch")))

	m.files["/index.tgz"] = archive
	dir, err := Find(t.Context(), "1.34", m.index)
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(check(dir)).To(Succeed())

	env := &envtest.Environment{
		DownloadBinaryAssets: true, DownloadBinaryAssetsIndexURL: m.index, BinaryAssetsDirectory: t.TempDir(),
	}
	m.Expect(Download(t.Context(), env)).To(Succeed())
	m.Expect(env.DownloadBinaryAssets).To(BeFalse(), "or the start would replace the paths")
	plane := env.ControlPlane
	m.Expect([]string{plane.APIServer.Path, plane.Etcd.Path, plane.KubectlPath}).
		To(HaveEach(And(HavePrefix(env.BinaryAssetsDirectory), BeARegularFile())))
	m.Expect(plane.Etcd.Path + ".args").To(BeAnExistingFile())
	m.Expect(plane.APIServer.Path+".args").NotTo(BeAnExistingFile(), "the start must end at etcd")

	clear(m.files)
	m.Expect(Find(t.Context(), "1.34", m.index)).To(Equal(dir))
}

func (m *machine) archiveOfScriptsFor(dir string) []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for _, name := range names {
		script := fmt.Appendf(nil, "#!/bin/sh\n[ $1 = --help ] || echo $@ > \"$0.args\"\nexec '%s' \"$@\"\n",
			filepath.Join(dir, name))
		header := &tar.Header{Name: "envtest/" + name, Mode: 0o755, Size: int64(len(script))}
		m.Expect(files.WriteHeader(header)).To(Succeed())
		m.Expect(files.Write(script)).To(Equal(len(script)))
	}
	m.Expect(files.Close()).To(Succeed())
	m.Expect(zipped.Close()).To(Succeed())
	return archive.Bytes()
}
