package steward

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// apiServer holds one Node, with the API server's checks of versions and UIDs. Tests add other paths.
type apiServer struct {
	*http.ServeMux
	t *testing.T

	mu     sync.Mutex
	node   *corev1.Node
	writes int
	// rival, if set, writes to the Node just before the steward's next patch arrives.
	rival func(*corev1.Node)
}

var known = &pb.Node{Uid: "uid-n", Name: "n", InstanceId: "i-n"}

func newAPIServer(t *testing.T, node corev1.Node) (*apiServer, Performer) {
	node.APIVersion, node.Kind, node.Name, node.UID, node.ResourceVersion = "v1", "Node", "n", "uid-n", "1"
	s := &apiServer{ServeMux: http.NewServeMux(), t: t, node: &node}
	s.HandleFunc("/api/v1/nodes/n", s.serveNode)
	s.HandleFunc("GET /api/v1/nodes", func(w http.ResponseWriter, _ *http.Request) {
		s.reply(w, metav1.PartialObjectMetadataList{
			TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"},
			Items:    []metav1.PartialObjectMetadata{{ObjectMeta: s.node.ObjectMeta}},
		})
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
	p, err := NewPerformer(config, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return s, p
}

func (s *apiServer) check(err error) {
	if err != nil {
		s.t.Error(err)
	}
}

func (s *apiServer) reply(w http.ResponseWriter, body any) { s.check(json.NewEncoder(w).Encode(body)) }

func (s *apiServer) refuse(w http.ResponseWriter, code int, reason metav1.StatusReason, message string) {
	w.WriteHeader(code)
	s.reply(w, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: message,
	})
}

func body[T any](s *apiServer, r *http.Request) (value T) {
	s.check(json.NewDecoder(r.Body).Decode(&value))
	return value
}

func (s *apiServer) serveNode(w http.ResponseWriter, r *http.Request) {
	if s.node == nil {
		s.refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound, "no node")
		return
	}
	node := s.node
	switch r.Method {
	case http.MethodPatch:
		if s.rival != nil {
			s.rival(node)
			s.store(node)
			s.rival = nil
		}
		if node = s.patched(r); node.ResourceVersion != s.node.ResourceVersion {
			s.refuse(w, http.StatusConflict, metav1.StatusReasonConflict, "modified")
			return
		}
		s.writes++
		s.store(node)
	case http.MethodDelete:
		if must := body[metav1.DeleteOptions](s, r).Preconditions; must != nil && *must.UID != node.UID {
			s.refuse(w, http.StatusConflict, metav1.StatusReasonConflict, "another UID")
			return
		}
		node.DeletionTimestamp = &metav1.Time{Time: start}
		s.store(node)
	}
	s.reply(w, node)
}

func (s *apiServer) patched(r *http.Request) *corev1.Node {
	patch, err := io.ReadAll(r.Body)
	s.check(err)
	data, err := json.Marshal(s.node)
	s.check(err)
	data, err = jsonpatch.MergePatch(data, patch)
	s.check(err)
	var node corev1.Node
	s.check(json.Unmarshal(data, &node))
	return &node
}

func (s *apiServer) store(node *corev1.Node) {
	version, err := strconv.Atoi(node.ResourceVersion)
	s.check(err)
	node.ResourceVersion, s.node = strconv.Itoa(version+1), node
	if node.DeletionTimestamp != nil && len(node.Finalizers) == 0 {
		s.node = nil
	}
}

// locked lets a test read or change what the handlers use.
func (s *apiServer) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *apiServer) state() (node *corev1.Node, writes int) {
	s.locked(func() { node, writes = s.node.DeepCopy(), s.writes })
	return node, writes
}
