package sops

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"backflow.dev/backflow/internal/object"
	"backflow.dev/backflow/internal/yamledit"
)

// ConfigName is the file in which sops finds the recipients for the files at and below it.
const ConfigName = ".sops.yaml"

// RecipientsFor returns those of the first creation rule that matches a file,
// named relative to the configuration. What a rule says about the fields to
// encrypt is disregarded.
func RecipientsFor(config []byte, name string) (Recipients, error) {
	file, err := yamledit.Parse(config)
	if err != nil {
		return nil, err
	}
	var top object.Fields
	for i := 0; i < file.Len() && top == nil; i++ {
		value, err := file.Value(i)
		if err != nil {
			return nil, fmt.Errorf("%w; correct the file", err)
		}
		top, _ = value.(object.Fields)
	}
	rules, _ := top["creation_rules"].([]any)
	for i, item := range rules {
		rule, _ := item.(object.Fields)
		pattern, isText := rule["path_regex"].(string)
		matches, err := regexp.MatchString(pattern, name)
		if err != nil || !isText && rule["path_regex"] != nil {
			return nil, fmt.Errorf("the path_regex of creation rule %d is not a regular expression; correct it", i+1)
		}
		if matches {
			recipients, err := recipientsOf(rule)
			if err != nil {
				return nil, fmt.Errorf("creation rule %d: %w", i+1, err)
			}
			return recipients, nil
		}
	}
	return nil, fmt.Errorf("no creation rule matches %s; add one with age recipients, or set spec.encryption.age.recipients", name)
}

func recipientsOf(rule object.Fields) (Recipients, error) {
	const remedy = "put a rule with only age recipients before it, or set spec.encryption.age.recipients"
	// One group is only another way to list keys. Several share the data key out.
	if groups, _ := rule["key_groups"].([]any); len(groups) > 1 {
		return nil, errors.New("it has several key groups, which Backflow does not write; " + remedy)
	} else if len(groups) == 1 {
		rule, _ = groups[0].(object.Fields)
	}
	for _, kind := range []string{"pgp", "kms", "gcp_kms", "hckms", "azure_keyvault", "hc_vault", "hc_vault_transit_uri", "merge"} {
		if !isUnset(rule[kind]) {
			return nil, fmt.Errorf("it needs %s keys, and Backflow encrypts only for age; %s", kind, remedy)
		}
	}
	items, isList := rule["age"].([]any)
	if !isList && rule["age"] != nil {
		items = []any{rule["age"]}
	}
	var list []string
	for _, item := range items {
		for text := range strings.SplitSeq(fmt.Sprint(item), ",") {
			if strings.TrimSpace(text) != "" {
				list = append(list, text)
			}
		}
	}
	if len(list) == 0 {
		return nil, errors.New("it has no age recipient; add one, or set spec.encryption.age.recipients")
	}
	return ParseRecipients(list)
}
