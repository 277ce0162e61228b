package sops

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"

	"backflow.dev/backflow/internal/object"
)

// Recipients are public keys, sorted. Each of them alone can decrypt.
type Recipients []string

// ParseRecipients names a bad one by its position, since it may be a private key.
func ParseRecipients(list []string) (Recipients, error) {
	var recipients Recipients
	for i, text := range list {
		text = strings.TrimSpace(text)
		if _, err := parseRecipient(text); err != nil {
			return nil, fmt.Errorf("recipient %d %w", i+1, err)
		}
		recipients = append(recipients, text)
	}
	slices.Sort(recipients)
	return slices.Compact(recipients), nil
}

// AreAllSSH reports whether none is a key of age's own.
func (r Recipients) AreAllSSH() bool {
	return !slices.ContainsFunc(r, func(text string) bool { return !strings.HasPrefix(text, "ssh-") })
}

func parseRecipient(text string) (recipient age.Recipient, err error) {
	switch {
	case strings.Contains(strings.ToUpper(text), "AGE-SECRET-KEY-") || strings.Contains(text, "PRIVATE KEY"):
		return nil, errors.New("is a private key; treat that key as exposed, and give the public key of a new one")
	case strings.HasPrefix(text, "ssh-"):
		recipient, err = agessh.ParseRecipient(text)
	case strings.HasPrefix(text, "age1pq1"):
		recipient, err = age.ParseHybridRecipient(text)
	default:
		recipient, err = age.ParseX25519Recipient(text)
	}
	if err != nil {
		return nil, errors.New("is not an age public key; give the age1... line that `age-keygen -y` prints, or an SSH public key")
	}
	return recipient, nil
}

// wrap returns the entries of a sops block that give each recipient the data key.
func (r Recipients) wrap(dataKey []byte) (entries []any, err error) {
	for _, text := range r {
		enc, err := wrapFor(text, dataKey)
		if err != nil {
			return nil, fmt.Errorf("encrypting for a recipient: %w", err)
		}
		entries = append(entries, object.Fields{"recipient": text, "enc": enc})
	}
	return entries, nil
}

func wrapFor(text string, dataKey []byte) (string, error) {
	recipient, err := parseRecipient(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	armored := armor.NewWriter(&out)
	w, err := age.Encrypt(armored, recipient)
	if err != nil {
		return "", err
	}
	_, err = w.Write(dataKey)
	err = errors.Join(err, w.Close(), armored.Close())
	return out.String(), err
}
