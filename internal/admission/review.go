package admission

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"backflow.dev/backflow/internal/author"
	"backflow.dev/backflow/internal/object"
)

const (
	// The paths of the two webhooks are followed by a token that only the API server is told.
	reviewPath = "/review/"
	keepPath   = "/keep/"
	// maxReviewBytes has room for two states of the largest object that a server takes.
	maxReviewBytes = 7 << 20
)

// note is what a replica has to say or to ask about a review.
type note struct {
	// Record is for every replica, so that one which takes over knows who made the changes that it replays.
	Record *author.Record `json:"record,omitempty"`
	// Warn and Keep ask for the leader's verdict.
	Warn *admissionv1.AdmissionRequest `json:"warn,omitempty"`
	Keep *admissionv1.AdmissionRequest `json:"keep,omitempty"`
}

// verdict is what is to be done about a write. The zero one lets it through in silence.
type verdict struct {
	Warnings []string `json:"warnings,omitempty"`
	Patch    []byte   `json:"patch,omitempty"`
}

// observe is the validating webhook.
func (s *Server) observe(ctx context.Context, r *admissionv1.AdmissionRequest) verdict {
	s.options.Reviews.Inc()
	record, changes := s.options.Mapping.Record(r)
	if !changes {
		return verdict{}
	}
	return s.ask(ctx, note{Record: record, Warn: r})
}

// amend is the mutating webhook.
func (s *Server) amend(ctx context.Context, r *admissionv1.AdmissionRequest) verdict {
	if !s.options.KeepEdits {
		return verdict{}
	}
	return s.ask(ctx, note{Keep: r})
}

// ask gives a note to all replicas, and returns the leader's verdict if that comes in time.
func (s *Server) ask(ctx context.Context, n note) verdict {
	if v, leads := s.take(ctx, n); leads {
		s.peers.tell(n.Record)
		return v
	}
	return s.peers.ask(ctx, n)
}

// take is this replica's part of a note. Only the leader has a verdict.
func (s *Server) take(ctx context.Context, n note) (v verdict, leads bool) {
	if n.Record != nil {
		s.options.Ledger.Add(*n.Record)
	}
	switch leads = s.leads.Load(); {
	case leads && n.Warn != nil:
		v.Warnings = s.options.Targets.warnings(n.Warn)
	case leads && n.Keep != nil:
		ctx, cancel := context.WithTimeout(ctx, keepTime)
		defer cancel()
		v.Patch = s.options.Targets.keep(ctx, n.Keep)
	}
	return v, leads
}

// serveReviews never denies. The API server lets a write through on any error, too.
func (s *Server) serveReviews(judge func(context.Context, *admissionv1.AdmissionRequest) verdict) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		review, ok := s.readReview(w, r)
		if !ok {
			return
		}
		v := judge(r.Context(), review.Request)
		response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Warnings: v.Warnings, Patch: v.Patch}
		if v.Patch != nil {
			response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		}
		w.Header().Set("Content-Type", "application/json")
		// A caller that has left lets the write through.
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
	}
}

// readReview answers with an error unless it reports true.
func (s *Server) readReview(w http.ResponseWriter, r *http.Request) (review admissionv1.AdmissionReview, ok bool) {
	switch {
	case !s.connected.Load() || !sameToken(r.PathValue("token"), s.credentials.Load().reviewToken):
		http.NotFound(w, r)
	case !s.callerIsVerified(r):
		s.warnOfCaller.Do(func() {
			s.options.Log.Info("Ignoring reviews without the API server's client certificate; check its admission configuration",
				"names", s.options.ClientNames)
		})
		http.Error(w, "present the API server's client certificate", http.StatusForbidden)
	case json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReviewBytes)).Decode(&review) != nil || review.Request == nil:
		// The decoder's error is left out, as it may quote the object.
		http.Error(w, "send an AdmissionReview of at most 7 MiB", http.StatusBadRequest)
	default:
		ok = true
	}
	return review, ok
}

// callerIsVerified checks the name too, since one authority often signs for people and nodes as well.
func (s *Server) callerIsVerified(r *http.Request) bool {
	chains := r.TLS.VerifiedChains
	return s.options.ClientCAFile == "" || len(chains) > 0 && slices.Contains(s.options.ClientNames, chains[0][0].Subject.CommonName)
}

func resourceOf(r *admissionv1.AdmissionRequest) schema.GroupVersionResource {
	return schema.GroupVersionResource(r.Resource)
}

// decode returns nil unless raw is an object.
func decode(t *object.Type, raw []byte) *object.Object {
	o, _ := object.Decode(t, raw)
	return o
}
