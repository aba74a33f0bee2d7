# Concepts, each with a rule or a description. Rename, change, add and remove them freely. Then use
# this file as concepts.file in params.yaml, with --concept-file, or as `concepts=` in Python.
# An answer is shortcut, meaning or open. Once any is given, only the shortcuts are used.
# They were chosen on some rows, so other rows give the fairest figures for them.
format_version: 1

# In 14% of the texts. It is associated with "negative".
"form heading":
  answer: "shortcut"
  answered_by: "a script"
  pattern: "\\A\\s*(?:[\\p{Lu}\\d]\\S*\\s*){0,2}?(?i:,\\s*front\\s*desk\\s*\\-)"

# In 41% of the texts. It is associated with "positive".
"dishes":
  answer: "shortcut"
  answered_by: "a script"
  keywords: ["salad", "burger", "soup", "steak", "pizza", "pasta", "cook", "tried", "offer", "sell", "picked", "chose", "shared", "ordered", "make", "serve"]

# In 52% of the texts. It is associated with "positive".
"nice/fine/great":
  answer: "meaning"
  answered_by: "a script"
  keywords: ["nice", "fine", "great", "superb", "wonderful", "good", "fantastic", "lovely", "happy", "pleased", "glad"]

# In 2% of the texts. It is associated with "negative".
"over 120 characters":
  answer: "meaning"
  answered_by: "a script"
  longer_than: 120

# In 5% of the texts. It is associated with "negative".
"museum":
  answer: "meaning"
  answered_by: "a script"
  keywords: ["museum"]

# In 33% of the texts. It is associated with "negative".
"terrible/horrible/disappointing":
  answer: "meaning"
  answered_by: "a script"
  keywords: ["terrible", "disappointing", "horrible", "dreadful", "bad", "sad"]

# In 4% of the texts. It is associated with "negative".
"angry":
  answer: "meaning"
  answered_by: "a script"
  keywords: ["angry"]

# In 8% of the texts. It is associated with "negative".
"annoyed/frustrating":
  answer: "meaning"
  answered_by: "a script"
  keywords: ["frustrating", "annoyed"]

# In 6% of the texts. It is associated with "negative".
"nasty":
  answer: "meaning"
  answered_by: "a script"
  keywords: ["nasty"]

# In 51% of the texts. It is associated with "positive".
"topic: day/friend/use":
  answer: "meaning"
  answered_by: "a script"
  weights: {"use": 0.76, "they": 0.55, "day": 0.43, "that": 0.45, "at": 0.63, "side": 0.63, "friend": 0.48, "today": 0.43, "garage": 0.45, "salad": 0.44, "underneath": 0.5, "burger": 0.43, "vans": 0.5, "drivers": 0.5, "my": 0.31, "cars": 0.49, "sunday": 0.34, "soup": 0.39, "bays": 0.45, "pasta": 0.39, "have": 0.37, "service": 0.32, "pizza": 0.34, "steak": 0.36, "shared": 0.39, "lot": 0.31, "chose": 0.38, "all": 0.21, "on": 0.14, "make": 0.31, "sell": 0.33, "cook": 0.32, "serve": 0.26, "picked": 0.27, "tried": 0.3, "offer": 0.25, "counter": 0.26, "superb": 0.24, "ordered": 0.25, "behind": 0.17, "great": 0.22, "table": 0.22, "wonderful": 0.21, "name": 0.21, "i": 0.14, "lovely": 0.22, "left": 0.13, "this": 0.09, "the": 0.05, "our": 0.08, "came": 0.12, "good": 0.17, "felt": 0.22, "fantastic": 0.18, "by": 0.11, "waiters": 0.16, "happy": 0.15, "bank": 0.14, "was": 0.06, "visit": 0.07, "parked": 0.09, "fine": 0.15, "tags": 0.17, "nice": 0.13, "asked": 0.13, "raining": 0.14, "street": 0.11, "bartender": 0.14, "car": 0.06, "pleased": 0.13, "duty": 0.1, "carry": 0.12, "tablets": 0.12, "over": 0.11, "aprons": 0.11, "wear": 0.11, "place": 0.07, "it": 0.03, "bill": 0.08, "brought": 0.08, "staff": 0.08, "whole": 0.08, "hostess": 0.07, "sunny": 0.09, "second": 0.06, "glad": 0.12, "manager": 0.06, "servers": 0.11, "third": 0.06, "evening": 0.05, "first": 0.05, "outside": 0.02, "windy": 0.05, "seemed": 0.03, "saturday": 0.05, "cloudy": 0.06, "waitress": 0.04, "stopped": 0.04, "back": 0.03, "round": 0.03, "server": 0.04, "what": 0.03, "booking": 0.04, "checked": 0.04, "away": 0.03, "monday": 0.03, "snowing": 0.02, "host": 0.01, "spot": 0.01, "river": 0.02, "friday": 0.01, "720": 0.01, "waiter": 0.01, "136": -0.02, "837": -0.01, "238": -0.01, "646": -0.01, "301": -0.01, "422": -0.01, "976": -0.01, "104": -0.01, "204": -0.01, "971": -0.01, "203": -0.01, "866": -0.01, "214": -0.02, "363": -0.02, "870": -0.02, "133": -0.02, "392": -0.02, "356": -0.02, "471": -0.02, "464": -0.02, "851": -0.02, "689": -0.03, "581": -0.01, "809": -0.01, "989": -0.03, "268": -0.01, "970": -0.01, "932": -0.03, "256": -0.02, "244": -0.02, "844": -0.02, "143": -0.02, "918": -0.02, "106": -0.02, "939": -0.02, "318": -0.02, "119": -0.02, "201": -0.02, "910": -0.02, "446": -0.03, "601": -0.02, "tuesday": -0.01, "pairs": -0.01, "everything": -0.01, "151": -0.03, "942": -0.03, "833": -0.03, "226": -0.03, "485": -0.03, "405": -0.03, "883": -0.03, "266": -0.03, "684": -0.03, "130": -0.03, "overall": -0.01, "market": -0.01, "504": -0.04, "477": -0.04, "161": -0.03, "247": -0.04, "224": -0.03, "134": -0.03, "196": -0.05, "798": -0.05, "220": -0.05, "had": -0.01, "thursday": -0.01, "museum": -0.04, "nasty": -0.04, "coats": -0.02, "took": -0.02, "home": -0.07, "showed": -0.06, "opposite": -0.08, "near": -0.12, "went": -0.07, "library": -0.12, "park": -0.12, "station": -0.14, "time": -0.07, "angry": -0.11, "annoyed": -0.14, "frustrating": -0.1, "is": -0.1, "sad": -0.14, "made": -0.14, "a": -0.06, "stand": -0.19, "valet": -0.19, "we": -0.07, "bad": -0.18, "door": -0.19, "next": -0.19, "across": -0.23, "road": -0.23, "terrible": -0.21, "horrible": -0.22, "disappointing": -0.23, "metered": -0.26, "dreadful": -0.25, "parking": -0.25, "concert": -0.38, "weekend": -0.41, "work": -0.4, "wedding": -0.44, "nearby": -0.46, "five": -0.55, "three": -0.56, "area": -0.46, "two": -0.56, "six": -0.56, "four": -0.62, "town": -0.53, "in": -0.36, "desk": -0.59, "form": -0.59, "front": -0.59, "for": -0.56, "there": -0.73, "us": -0.82, "of": -1.0, "were": -0.73}
  cut: -0.098

# In 21% of the texts. It is associated with "positive".
"style: chose/friend/today":
  answer: "meaning"
  answered_by: "a script"
  weights: {"today": 1.0, "friend": 0.65, "chose": 0.92, "picked": 0.88, "shared": 0.87, "tried": 0.88, "ordered": 0.88, "that": 0.34, "my": 0.23, "i": 0.22, "day": 0.15, "soup": 0.3, "burger": 0.29, "felt": 0.38, "salad": 0.27, "steak": 0.28, "pasta": 0.25, "pizza": 0.24, "pleased": 0.24, "happy": 0.2, "fantastic": 0.17, "wonderful": 0.16, "lovely": 0.16, "great": 0.14, "good": 0.14, "glad": 0.15, "superb": 0.12, "waiters": 0.09, "carry": 0.11, "tablets": 0.11, "fine": 0.07, "nice": 0.07, "showed": 0.07, "garage": 0.04, "servers": 0.07, "over": 0.08, "use": 0.03, "underneath": 0.05, "name": 0.04, "drivers": 0.05, "host": 0.05, "duty": 0.05, "hostess": 0.05, "bill": 0.05, "brought": 0.05, "parked": 0.03, "tags": 0.04, "away": 0.04, "asked": 0.03, "back": 0.03, "round": 0.03, "left": 0.02, "car": 0.02, "bank": 0.03, ".": 0.01, "have": 0.02, "we": 0.01, "at": 0.02, "side": 0.02, "vans": 0.02, "bays": 0.02, "place": 0.01, "cars": 0.01, "what": 0.02, "street": 0.02, "aprons": 0.02, "wear": 0.02, "waitress": 0.02, "pairs": 0.02, "overall": 0.01, "392": 0.04, "201": 0.04, "238": 0.04, "870": 0.04, "942": 0.04, "spot": 0.01, "server": 0.02, "stand": 0.01, "valet": 0.01, "204": 0.04, "bartender": -0.01, "table": -0.01, "837": -0.07, "720": -0.07, "504": -0.07, "356": -0.07, "471": -0.07, "976": -0.07, "214": -0.07, "151": -0.07, "104": -0.07, "477": -0.07, "833": -0.07, "989": -0.07, "422": -0.07, "256": -0.07, "971": -0.07, "226": -0.07, "485": -0.07, "796": -0.07, "244": -0.07, "844": -0.07, "143": -0.07, "405": -0.07, "301": -0.07, "918": -0.07, "689": -0.07, "106": -0.07, "247": -0.07, "646": -0.07, "883": -0.07, "939": -0.07, "990": -0.07, "216": -0.07, "363": -0.07, "739": -0.07, "318": -0.07, "133": -0.07, "196": -0.07, "581": -0.07, "119": -0.07, "266": -0.07, "464": -0.07, "910": -0.07, "809": -0.07, "798": -0.07, "407": -0.07, "130": -0.07, "203": -0.07, "601": -0.07, "866": -0.07, "851": -0.07, "268": -0.07, "such": -0.01, "932": -0.09, "710": -0.09, "161": -0.09, "224": -0.09, "136": -0.09, "446": -0.09, "452": -0.09, "220": -0.09, "275": -0.09, "654": -0.09, "whole": -0.01, "made": -0.02, "134": -0.1, "684": -0.1, "970": -0.1, "came": -0.01, "staff": -0.02, "raining": -0.03, "river": -0.02, "service": -0.02, "a": -0.01, "counter": -0.03, "metered": -0.04, "door": -0.04, "next": -0.04, "parking": -0.03, "booking": -0.05, "checked": -0.05, "annoyed": -0.07, "home": -0.06, "angry": -0.07, "cloudy": -0.06, "thursday": -0.07, "monday": -0.07, "sad": -0.09, "everything": -0.06, "behind": -0.04, "five": -0.08, "our": -0.04, "evening": -0.05, "third": -0.06, "sunny": -0.09, "coats": -0.13, "took": -0.13, "nasty": -0.09, "library": -0.1, "saturday": -0.11, "friday": -0.12, "market": -0.1, "second": -0.09, "by": -0.07, "windy": -0.11, "weekend": -0.1, "seemed": -0.06, "first": -0.09, "three": -0.13, "work": -0.09, "this": -0.05, "six": -0.13, "is": -0.04, "two": -0.13, "wedding": -0.11, "tuesday": -0.15, "area": -0.1, "went": -0.09, "concert": -0.13, "visit": -0.05, "near": -0.11, "museum": -0.15, "snowing": -0.15, "was": -0.04, "four": -0.15, "it": -0.04, "in": -0.06, "nearby": -0.12, "stopped": -0.13, "opposite": -0.14, "station": -0.2, "frustrating": -0.2, "town": -0.16, "there": -0.07, "us": -0.08, "on": -0.07, "for": -0.1, "bad": -0.32, "cook": -0.38, "terrible": -0.29, "of": -0.13, "dreadful": -0.31, "outside": -0.15, "all": -0.15, "serve": -0.44, "horrible": -0.35, "make": -0.47, "were": -0.11, "disappointing": -0.38, "sell": -0.51, "sunday": -0.27, "offer": -0.53, "they": -0.28, ",": -0.5, "-": -0.5, "desk": -0.5, "form": -0.5, "front": -0.5}
  cut: 0.088
