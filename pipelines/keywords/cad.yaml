# Genres that go with a label in CAD's original reviews, though they should not decide it.
horror: [horror, "zombie*", "slasher*", "vampire*", gore, gory]
romance: ["romance*", romantic, love story]
