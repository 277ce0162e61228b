package gitrepo

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

const (
	flushPacket = "0000"
	agent       = "backflow"
	capSideband = "side-band-64k"
)

// appendPacket appends one pkt-line.
func appendPacket(request []byte, format string, args ...any) []byte {
	line := fmt.Sprintf(format, args...)
	return fmt.Appendf(request, "%04x%s", len(line)+len(flushPacket), line)
}

// nextPacket returns the next pkt-line, which is empty for a flush.
func nextPacket(packets *pktline.Scanner) ([]byte, error) {
	if !packets.Scan() {
		return nil, cmp.Or(packets.Err(), io.ErrUnexpectedEOF)
	}
	return packets.Bytes(), nil
}

// advertisement is what matters to us of a server's list of references.
type advertisement struct {
	capabilities       []string
	branch, createFrom Hash
	hasBranches        bool
	// named has the references that a remote's ref may mean.
	named map[string]Hash
}

// readAdvertisement keeps a few references of the list, which can be very long.
func readAdvertisement(in io.Reader, remote Remote) (advertisement, error) {
	a, spellings := advertisement{named: map[string]Hash{}}, spellingsOf(remote.ref)
	packets := pktline.NewScanner(in)
	for {
		line, err := nextPacket(packets)
		if err != nil || len(line) == 0 {
			return a, err
		}
		if bytes.HasPrefix(line, []byte("# service=")) { // HTTP's preamble, followed by a flush
			if _, err := nextPacket(packets); err != nil {
				return a, err
			}
			continue
		}
		line, capabilities, first := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte{0})
		if first {
			a.capabilities = strings.Fields(string(capabilities))
		}
		if first && a.supports("object-format=sha256") {
			return a, failf(nil, "the repository uses SHA-256 object names, which are not supported; use one made with --object-format=sha1")
		}
		if id, name, _ := bytes.Cut(line, []byte(" ")); spellings != nil && slices.Contains(spellings, strings.TrimSuffix(string(name), peeled)) {
			if a.named[string(name)], err = ParseHash(string(id)); err != nil {
				return a, err
			}
		}
		id, name, isBranch := bytes.Cut(line, []byte(" "+branchPrefix))
		a.hasBranches = a.hasBranches || isBranch
		switch {
		case !isBranch:
		case string(name) == remote.Branch:
			a.branch, err = ParseHash(string(id))
		case string(name) == remote.CreateFrom:
			a.createFrom, err = ParseHash(string(id))
		}
		if err != nil {
			return a, err
		}
	}
}

func (a advertisement) tip() Tip {
	if a.branch.IsZero() {
		return Tip{Commit: a.createFrom}
	}
	return Tip{Commit: a.branch, Exists: true}
}

// defaultBranch is empty if the server does not say what its HEAD names.
func (a advertisement) defaultBranch() string {
	for _, capability := range a.capabilities {
		if name, found := strings.CutPrefix(capability, "symref=HEAD:"+branchPrefix); found {
			return name
		}
	}
	return ""
}

func (a advertisement) supports(capability string) bool {
	return slices.Contains(a.capabilities, capability)
}

// choose returns those of the wanted capabilities that the server has, each after a space.
func (a advertisement) choose(wanted ...string) string {
	var chosen strings.Builder
	for _, capability := range a.capabilities {
		if slices.Contains(wanted, capability) {
			chosen.WriteString(" " + capability)
		} else if strings.HasPrefix(capability, "agent=") {
			chosen.WriteString(" agent=" + agent)
		}
	}
	return chosen.String()
}

// The channels of a multiplexed answer.
const (
	bandData = iota + 1
	bandMessage
	bandFatal
)

// sideband reads the data of a multiplexed answer, and keeps its messages.
type sideband struct {
	packets  *pktline.Scanner
	messages *transcript
	pending  []byte
	err      error
}

func newSideband(in io.Reader, messages *transcript) *sideband {
	return &sideband{packets: pktline.NewScanner(in), messages: messages}
}

func (s *sideband) Read(p []byte) (int, error) {
	for len(s.pending) == 0 {
		if s.err != nil {
			return 0, s.err
		}
		var packet []byte
		switch packet, s.err = nextPacket(s.packets); {
		case s.err != nil:
		case len(packet) == 0:
			s.err = io.EOF
		case packet[0] == bandData:
			s.pending = packet[1:]
		case packet[0] == bandMessage:
			_, _ = s.messages.Write(packet[1:])
		default:
			s.err = &pktline.ErrorLine{Text: s.messages.String() + string(packet[1:])}
		}
	}
	n := copy(p, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}
