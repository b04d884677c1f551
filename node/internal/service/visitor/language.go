package visitor

import "strings"

// fullWeight is the weight q=1. Weights are counted in thousandths, since RFC 9110 gives them three decimals.
const fullWeight = 1000

// firstChoice returns the language with the highest weight in an Accept-Language header (RFC 9110, section 12.5.4), and
// the earliest among equals. It passes over "*", which names no language, and over the weight 0, which means "not
// acceptable". It returns "" if that leaves nothing. The result is a part of the header, so nothing is allocated.
func firstChoice(header string) (choice string) {
	// No later entry can beat a full weight, so a browser's usual header is read only up to its first comma.
	for best := 0; header != "" && best < fullWeight; {
		var entry string
		entry, header, _ = strings.Cut(header, ",")
		language, parameters, _ := strings.Cut(entry, ";")
		if language = strings.TrimSpace(language); language == "" || language == "*" {
			continue
		}
		if weight := weightOf(parameters); weight > best {
			choice, best = language, weight
		}
	}
	return choice
}

// weightOf returns the weight among an entry's parameters, or the full weight if they have none.
func weightOf(parameters string) int {
	for parameters != "" {
		var parameter string
		parameter, parameters, _ = strings.Cut(parameters, ";")
		if name, value, _ := strings.Cut(parameter, "="); strings.EqualFold(strings.TrimSpace(name), "q") {
			return thousandths(strings.TrimSpace(value))
		}
	}
	return fullWeight
}

// thousandths reads a number from 0 to 1, and returns 0 for any other text. It also takes two forms that some clients
// send against the RFC: ".5", and more than three decimals, of which it drops the rest. It does not call
// strconv.ParseFloat, which allocates its errors.
func thousandths(number string) (weight int) {
	whole, decimals, _ := strings.Cut(number, ".")
	if whole == "1" && strings.Trim(decimals, "0") == "" {
		return fullWeight
	}
	if whole != "0" && whole != "" {
		return 0
	}
	unit := fullWeight
	for _, digit := range decimals {
		if digit < '0' || digit > '9' {
			return 0
		}
		unit /= 10
		weight += unit * int(digit-'0')
	}
	return weight
}
