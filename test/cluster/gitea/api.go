package gitea

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// object is a JSON object.
type object = map[string]any

// Call asks the API as a user, or anonymously as "", for what has no helper. The path comes after /api/v1.
// Body and answer are JSON and may be nil. An answer of type *string takes the text as it is.
func (s *Server) Call(user, method, path string, body, answer any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	req, err := http.NewRequest(method, s.URL+"/api/v1"+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	if user != "" {
		req.SetBasicAuth(user, s.Password)
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := s.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if data, err = io.ReadAll(resp.Body); err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, bytes.TrimSpace(data))
	}
	switch answer := answer.(type) {
	case nil:
	case *string:
		*answer = string(data)
	default:
		err = json.Unmarshal(data, answer)
	}
	return err
}

// await repeats try while that asks for it, and gives up with its last error.
func await(try func() (again bool, err error)) error {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		if again, err := try(); !again || time.Now().After(deadline) {
			return err
		}
	}
}
