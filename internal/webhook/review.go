package webhook

import (
	"encoding/json"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
)

const (
	// reviewPath is followed by a token that only the API server is told.
	reviewPath = "/review/"
	// maxReviewBytes has room for two states of the largest object that a server takes.
	maxReviewBytes = 7 << 20
)

// serveReview never denies. The API server lets a write through on any error, too.
func (s *Server) serveReview(w http.ResponseWriter, r *http.Request) {
	if !s.connected.Load() || !sameToken(r.PathValue("token"), s.credentials.Load().reviewToken) {
		http.NotFound(w, r)
		return
	}
	if !s.callerIsVerified(r) {
		s.warnOfCaller.Do(func() {
			s.options.Log.Info("Ignoring reviews without the API server's client certificate; check its admission configuration",
				"names", s.options.ClientNames)
		})
		http.Error(w, "present the API server's client certificate", http.StatusForbidden)
		return
	}
	var review admissionv1.AdmissionReview
	// The decoder's error is left out, as it may quote the object.
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReviewBytes)).Decode(&review) != nil || review.Request == nil {
		http.Error(w, "send an AdmissionReview of at most 7 MiB", http.StatusBadRequest)
		return
	}
	s.options.Reviews.Inc()
	if record, ok := s.options.Mapping.Record(review.Request); ok {
		s.options.Ledger.Add(record)
		s.peers.tell(r.Context(), record)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{ // a caller that has left lets the write through
		TypeMeta: review.TypeMeta,
		Response: &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true},
	})
}

// callerIsVerified checks the name too, since one authority often signs for people and nodes as well.
func (s *Server) callerIsVerified(r *http.Request) bool {
	chains := r.TLS.VerifiedChains
	return s.options.ClientCAFile == "" || len(chains) > 0 && slices.Contains(s.options.ClientNames, chains[0][0].Subject.CommonName)
}
