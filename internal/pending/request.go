package pending

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"backflow.dev/backflow/api/v1alpha1"
)

const (
	maxTokenBytes = 128
	maxNames      = 256
)

// Request is what a target's decision annotation asks for.
type Request struct {
	// Decision has a token even if it is malformed, so that it can be answered.
	v1alpha1.Decision
	// Malformed says why it cannot be carried out.
	Malformed error
}

// Unanswered returns a target's request, or nil if it has none or its status answers it.
func Unanswered(target *v1alpha1.GitTarget) *Request {
	text := target.Annotations[v1alpha1.DecisionAnnotation]
	if text == "" {
		return nil
	}
	request := parse(text)
	if answer := target.Status.LastDecision; answer != nil && answer.Token == request.Token {
		return nil
	}
	return &request
}

func parse(text string) (r Request) {
	err := json.Unmarshal([]byte(text), &r.Decision)
	hasToken := r.Token != "" && len(r.Token) <= maxTokenBytes
	if !hasToken {
		r.Token = fmt.Sprintf("sha256:%.8x", sha256.Sum256([]byte(text)))
	}
	switch {
	case err != nil:
		r.Malformed = errors.New("it is not a JSON object with a token, an action and a list of names")
	case !hasToken:
		r.Malformed = fmt.Errorf("it needs a token of 1 to %d bytes", maxTokenBytes)
	case r.Action != v1alpha1.DecisionApprove && r.Action != v1alpha1.DecisionDiscard:
		r.Malformed = errors.New("its action must be approve or discard")
	case len(r.Names) == 0 || len(r.Names) > maxNames:
		r.Malformed = fmt.Errorf("it needs 1 to %d names", maxNames)
	}
	return r
}
