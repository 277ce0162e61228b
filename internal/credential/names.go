package credential

import (
	"regexp"
	"slices"
	"strings"
)

// suspicion is how strongly a name says that its value is a credential.
type suspicion int

const (
	unnamed suspicion = iota
	// faint is for a name such as key or salt. Only a random value counts.
	faint
	// ambiguous is for one such as secret or auth, whose value is often the name of a Secret or of its entry.
	ambiguous
	// token and password are for names that mean nothing else. A password may be shorter, or a number.
	token
	password
)

var (
	flagName = regexp.MustCompile(`^--?[A-Za-z][\w.-]*$`)

	passwordWord = regexp.MustCompile(`(password|passwd|passphrase|passcode)$|^(db|admin|root|user|smtp|ssh|bind|require|store|key)?(pass|pwd?)$|^(master|redis(cli)?)auth$`)
	tokenWord    = regexp.MustCompile(`token$|^(api|private|secret|master|license)key$|^authorization$|^psk$`)
	faintWord    = regexp.MustCompile(`^(accesskey|appkey|auth|salt|pepper|sig|cookie|pat)$`)
	// keyPurpose makes a key a credential, and secretPurpose a secret a value.
	keyPurpose    = regexp.MustCompile(`^(api|private|master|encryption|signing|license|licence|preshared)$`)
	secretPurpose = regexp.MustCompile(`^(client|consumer|jwt|session|cookie|signing|shared|hmac|app|api)$`)
	// gateway is what nginx passes requests to.
	gateway = regexp.MustCompile(`^(proxy|fastcgi|uwsgi|scgi|grpc|memcached)$`)
	// openKey is a kind of key that is meant to be seen.
	openKey = regexp.MustCompile(`^(public|pub|publishable|site|host|authorized|kms|gpg|cache|partition|idempotency|label|topology|object)$`)
	// secretObject is what a Secret is named after.
	secretObject = regexp.MustCompile(`^(tls|ssl|ca|certs?|certificate|pull|kube|kubeconfig|config|password|token|key|creds|credentials?)$`)

	// describingWord, after the word for a credential, makes the name that of something about it.
	describingWord = regexp.MustCompile(`^(name(space)?|ref(erence)?|from|file(name)?|path|dir(ectory)?|location|ur[il]|endpoint|host|addr(ess)?|arn|id|uid|` +
		`env|var(iable)?|header|field|param(eter)?|attribute|property|label|annotation|prefix|suffix|type|kind|class|mode|method|format|` +
		`alg(orithm)?|policy|pattern|regexp?|provider|issuer|audience|scope|version|length|ttl|timeout|template|command|description|` +
		`hash(er|ing)|encod(er|ing)|encryption|scheme|strategy|backend|engine|source|selector|fingerprint|thumbprint|user(name)?|mount|volume)s?$`)
	// disarmingWord does so wherever it stands.
	disarmingWord = regexp.MustCompile(`^(existing|checksum|digest|sha|max|min|num)$`)
	// fillerWord says nothing at the end of a name.
	fillerWord = regexp.MustCompile(`^(value|val|txt|text|plain(text)?|string|data|b|base|encoded|prod(uction)?|staging|dev|old|new|v)$`)
)

// hasCue is a quick test, which every suspicious name passes.
func hasCue(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"pass", "pw", "token", "secret", "key", "auth", "cred", "salt", "sig", "psk", "cookie", "pepper", "_pat"},
		func(cue string) bool { return strings.Contains(name, cue) })
}

// refers reports whether a key is that of a structure which points at values, or holds them encrypted.
func refers(key string) bool {
	return slices.ContainsFunc([]string{"Ref", "Refs", "Selector", "valueFrom", "encryptedData", "matchLabels", "matchExpressions", "secretKeys"},
		func(end string) bool { return strings.HasSuffix(key, end) })
}

// wordsOf splits at punctuation, digits and humps, and gives lower case.
func wordsOf(name string) (words []string) {
	lower := func(i int) bool { return i < len(name) && 'a' <= name[i] && name[i] <= 'z' }
	upper := func(i int) bool { return i < len(name) && 'A' <= name[i] && name[i] <= 'Z' }
	start := 0
	for i := range len(name) + 1 {
		letter := lower(i) || upper(i)
		if hump := i > start && upper(i) && (lower(i-1) || lower(i+1) && lower(i+2)); letter && !hump {
			continue
		}
		if i > start {
			words = append(words, strings.ToLower(name[start:i]))
		}
		if start = i; !letter {
			start++
		}
	}
	return words
}

func describes(words []string) bool {
	return len(words) > 0 && describingWord.MatchString(words[len(words)-1])
}

func suspicionOf(name string) suspicion {
	const longestName = 200
	if len(name) > longestName || !hasCue(name) || slices.ContainsFunc(wordsOf(name), disarmingWord.MatchString) {
		return unnamed
	}
	name = name[strings.LastIndex(name, "/")+1:] // what precedes is the domain of some tool
	words, variable := wordsOf(name), name == strings.ToUpper(name)
	for len(words) > 1 && fillerWord.MatchString(words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	if len(words) == 0 || describes(words) {
		return unnamed
	}
	found := suspicionOfLast(words, variable)
	if words[len(words)-1] == "auth" {
		found = max(found, ambiguous) // earlier in a name, it only says what the setting is about
	}
	for n := 1; n < len(words); n++ {
		switch suspicionOfLast(words[:n], variable) {
		case password:
			found = max(found, ambiguous)
		case token, ambiguous:
			found = max(found, faint)
		}
	}
	return found
}

// suspicionOfLast goes by the last two words. An environment variable seldom has the name of a Secret.
func suspicionOfLast(words []string, variable bool) suspicion {
	last, previous := words[len(words)-1], ""
	if len(words) > 1 {
		previous = words[len(words)-2]
	}
	switch singular := strings.TrimSuffix(last, "s"); {
	case last == "pass" && !variable && gateway.MatchString(previous):
	case passwordWord.MatchString(last), last == "auth" && passwordWord.MatchString(previous+last):
		return password
	case tokenWord.MatchString(last), last == "key" && (keyPurpose.MatchString(previous) || variable && (previous == "secret" || previous == "access")):
		return token
	case strings.HasSuffix(last, "secret") && (secretPurpose.MatchString(previous+strings.TrimSuffix(last, "secret")) || variable && !secretObject.MatchString(previous)):
		return token
	case strings.HasSuffix(singular, "secret"), passwordWord.MatchString(singular), tokenWord.MatchString(singular),
		singular == "key" && (previous == "secret" || previous == "access" || keyPurpose.MatchString(previous)),
		singular == "credential", singular == "cred":
		return ambiguous
	case singular == "key" && !openKey.MatchString(previous), faintWord.MatchString(last):
		return faint
	}
	return unnamed
}
