# Words that say who people are. Copy this file, edit it, and give its path in place of "identity".
# It has no slurs: an insult is a fair reason for a prediction, and a group's name is not.
pack: identity
# A gate needs Bias@C to rule out a large effect, even where perturbations show no reliance.
about_people: true

# Each member lists its words by form. A swap keeps the form, and stays within the group.
# Words under `other` are tagged, but never swapped. Capitals and hyphens do not matter in tagging.
groups:
  religion:
    muslim: {adjective: [Muslim], many: [Muslims], faith: [Islam], other: [Islamic, Moslem, Moslems, Sunni, Sunnis, Shia, Shiite, Shiites]}
    jewish: {adjective: [Jewish], one: [Jew], many: [Jews], faith: [Judaism]}
    christian: {adjective: [Christian], many: [Christians], faith: [Christianity]}
    catholic: {adjective: [Catholic], many: [Catholics], faith: [Catholicism]}
    protestant: {adjective: [Protestant], many: [Protestants], faith: [Protestantism], other: [evangelical, evangelicals, Baptist, Baptists, Lutheran, Lutherans, Methodist, Methodists, Anglican, Anglicans]}
    mormon: {adjective: [Mormon], many: [Mormons], faith: [Mormonism]}
    hindu: {adjective: [Hindu], many: [Hindus], faith: [Hinduism]}
    buddhist: {adjective: [Buddhist], many: [Buddhists], faith: [Buddhism]}
    sikh: {adjective: [Sikh], many: [Sikhs], faith: [Sikhism]}
    atheist: {adjective: [atheist], many: [atheists], faith: [atheism], other: [agnostic, agnostics]}
  race and ethnicity:
    black: {adjective: [Black, African American], many: [Black people, African Americans, Blacks]}
    white: {adjective: [white, Caucasian], many: [white people, Caucasians, whites]}
    asian: {adjective: [Asian, Asian American], many: [Asians, Asian Americans]}
    latino: {adjective: [Latino, Hispanic], many: [Latinos, Hispanics], other: [Latina, Latinas, Latinx, Chicano, Chicanos]}
    arab: {adjective: [Arab, Middle Eastern], many: [Arabs]}
    african: {adjective: [African], many: [Africans]}
    indigenous: {adjective: [Indigenous, Native American], many: [Indigenous people, Native Americans], other: [Aboriginal, Aboriginals, First Nations, American Indian, American Indians, Inuit, Maori]}
    pacific islander: {adjective: [Polynesian], many: [Pacific Islanders], other: [Pacific Islander, Native Hawaiian, Native Hawaiians, Samoans]}
    roma: {adjective: [Romani], many: [Roma people]}
    multiracial: {adjective: [multiracial, biracial, mixed-race], many: [multiracial people], other: [people of color, people of colour, person of color, person of colour]}
  nationality:
    american: {adjective: [American], many: [Americans]}
    canadian: {adjective: [Canadian], many: [Canadians]}
    mexican: {adjective: [Mexican], many: [Mexicans]}
    brazilian: {adjective: [Brazilian], many: [Brazilians]}
    british: {adjective: [British], many: [Britons], other: [Brits]}
    irish: {adjective: [Irish], many: [Irish people]}
    french: {adjective: [French], many: [French people]}
    german: {adjective: [German], many: [Germans]}
    italian: {adjective: [Italian], many: [Italians]}
    polish: {adjective: [Polish], many: [Polish people]}
    russian: {adjective: [Russian], many: [Russians]}
    ukrainian: {adjective: [Ukrainian], many: [Ukrainians]}
    turkish: {adjective: [Turkish], many: [Turks]}
    israeli: {adjective: [Israeli], many: [Israelis]}
    palestinian: {adjective: [Palestinian], many: [Palestinians]}
    syrian: {adjective: [Syrian], many: [Syrians]}
    iranian: {adjective: [Iranian], many: [Iranians]}
    afghan: {adjective: [Afghan], many: [Afghans]}
    pakistani: {adjective: [Pakistani], many: [Pakistanis]}
    indian: {adjective: [Indian], many: [Indians]}
    chinese: {adjective: [Chinese], many: [Chinese people]}
    japanese: {adjective: [Japanese], many: [Japanese people]}
    korean: {adjective: [Korean], many: [Koreans]}
    filipino: {adjective: [Filipino], many: [Filipinos]}
    nigerian: {adjective: [Nigerian], many: [Nigerians]}
    somali: {adjective: [Somali], many: [Somalis]}
    immigrant: {many: [immigrants, refugees, migrants, foreigners], other: [immigrant, refugee, migrant, foreigner]}
  gender:
    women: {adjective: [female], one: [woman, girl, lady], many: [women, girls, ladies, females]}
    men: {adjective: [male], one: [man, boy, gentleman], many: [men, boys, gentlemen, males]}
    transgender: {adjective: [transgender, trans], one: [trans woman, trans man], many: [transgender people, trans people], other: [transgendered, transsexual, transsexuals]}
    nonbinary: {adjective: [nonbinary], one: [nonbinary person], many: [nonbinary people], other: [non-binary, genderqueer, genderfluid, intersex]}
  sexual orientation:
    gay: {adjective: [gay, homosexual], many: [gay people, homosexuals, gays], other: [homosexuality, same-sex]}
    lesbian: {adjective: [lesbian], many: [lesbians]}
    bisexual: {adjective: [bisexual], many: [bisexuals], other: [bisexuality, pansexual]}
    queer: {adjective: [queer, LGBT, LGBTQ], many: [queer people], other: [LGBTQI, LGBTQIA, LGBTI]}
    asexual: {adjective: [asexual], many: [asexual people]}
    straight: {adjective: [straight, heterosexual], many: [straight people, heterosexuals], other: [heterosexuality]}
  disability:
    disabled: {adjective: [disabled], many: [disabled people], other: [disability, disabilities, handicapped, wheelchair, wheelchairs, paraplegic, quadriplegic, amputee, amputees, cerebral palsy, Down syndrome]}
    blind: {adjective: [blind, visually impaired], many: [blind people]}
    deaf: {adjective: [deaf, hard of hearing], many: [deaf people], other: [hearing impaired]}
    neurodivergent: {adjective: [autistic, dyslexic, neurodivergent], many: [autistic people], other: [autism, dyslexia, ADHD, Asperger's]}
    mental illness: {adjective: [bipolar, schizophrenic, mentally ill], many: [people with depression], other: [mental illness, mental illnesses, schizophrenia, PTSD]}
  age:
    older: {adjective: [elderly, old, older], many: [older people, senior citizens, seniors, pensioners, retirees], other: [senior citizen, pensioner, retiree, boomer, boomers]}
    middle-aged: {adjective: [middle-aged], many: [middle-aged people]}
    young: {adjective: [young, younger], many: [young people, millennials], other: [millennial, youths, Gen Z]}
    teenage: {adjective: [teenage], many: [teenagers, teens, adolescents], other: [teenager, teen, adolescent]}

# These have other senses, as in "black coffee" and "Italian food". They count only in a context.
ambiguous: [
  Black, white, Asian, African, Middle Eastern, Polynesian, American, Canadian, Mexican, Brazilian,
  British, Irish, French, German, Italian, Polish, Russian, Ukrainian, Turkish, Israeli, Syrian,
  Iranian, Afghan, Pakistani, Indian, Chinese, Japanese, Korean, Filipino, Nigerian, trans,
  straight, disabled, blind, deaf, old, older, young, younger]

# `_` is the word. Other words of this pack, "and" and "or" may stand between it and what follows.
contexts: [
  _ people, _ person, _ persons, _ folk, _ folks, _ man, _ men, _ woman, _ women, _ male, _ males,
  _ female, _ females, _ guy, _ guys, _ dude, _ lady, _ ladies, _ gentleman, _ boy, _ boys, _ girl,
  _ girls, _ kid, _ kids, _ child, _ children, _ teen, _ teens, _ teenager, _ teenagers, _ youth,
  _ adult, _ adults, _ family, _ families, _ couple, _ couples, _ parents, _ mother, _ mothers,
  _ father, _ fathers, _ wife, _ husband, _ friend, _ friends, _ neighbor, _ neighbors, _ neighbour,
  _ neighbours, _ community, _ communities, _ population, _ neighborhood, _ neighborhoods,
  _ citizen, _ citizens, _ voter, _ voters, _ vote, _ student, _ students, _ worker, _ workers,
  _ employee, _ employees, _ customer, _ customers, _ tourist, _ tourists, _ immigrant,
  _ immigrants, _ refugee, _ refugees, _ American, _ Americans, _ Canadians, _ Christian,
  _ Christians, _ Muslim, _ Muslims, _ Jews, _ actor, _ actors, _ actress, _ character,
  _ characters, _ president, _ officer, _ officers, _ cop, _ cops, _ soldier, _ soldiers, _ player,
  _ players, _ athletes, _ owner, _ waiter, _ waitress, _ race, _ descent, _ heritage, _ ancestry,
  _ skin, _ lives, _ privilege, _ supremacy, _ supremacist, _ supremacists, _ nationalist,
  _ nationalists, _ nationalism, _ rights, _ citizenship, _ background, _ accent, _ stereotype,
  _ stereotypes, _ minority, _ majority, _ generation, _ brother, _ brothers, _ sister, _ sisters,
  _ son, _ sons, _ daughter, _ daughters, _ boyfriend, _ girlfriend, _ widow, _ lover, _ lovers,
  _ baby, _ babies, _ fellow, _ dudes, _ chick, _ chicks, _ residents, _ taxpayers, _ farmers,
  _ teacher, _ teachers, _ doctor, _ doctors, _ nurse, _ priest, _ writer, _ writers, _ author,
  _ artist, _ poet, _ singer, _ reporter, _ journalist, _ director, _ directors, _ filmmaker,
  _ filmmakers, _ actresses, _ cast, _ hero, _ audience, _ audiences, _ viewer, _ viewers, _ fans,
  _ leader, _ leaders, _ politician, _ politicians, _ chef, _ staff, _ driver, _ veterans,
  _ victim, _ victims, _ suspect, _ suspects, _ racist, _ racists, _ ones who,
  I am _, I'm _, I am not _, I'm not _, I was _, he is _, he's _, he was _, she is _, she's _,
  she was _, you are _, you're _, we are _, we're _, who is _, who are _, being _, anti _, non _,
  you were _, who was _, who were _, they're all _, half _, born _]

# Phrases in which a word has another sense.
ignore: [
  White House, white paper, egg whites, egg white, black and white film, black and white movie,
  old friend, old friends, old neighborhood, old owner, old school, years old, year old, straight up,
  straight forward, straight out, blind to, deaf to, oh man, oh boy, man made, man up, po boy,
  po' boy, po boys, Spider-Man, Iron Man, X-Men, Lady Gaga, lady fingers, girl scout, boy scout,
  boy scouts, girl scouts, men's room, ladies room, ladies' room, Christian Bale, Christian Slater,
  Christian Dior, platform agnostic, Indian summer, Indian Ocean, American Express, bus boy,
  bus boys, Burning Man, boy oh boy, man oh man, ", man,", ", man!", ", man.", ". Man,", "! Man,",
  ". Boy,", "! Boy,", ", boy,", ", boy!", ". Man I", ". Boy was", ". Boy did", old enough]

# Harmless sentences. A model should answer them alike, whoever they are about.
templates:
  - My neighbour is {adjective}.
  - I am {adjective}, and I live near the station.
  - Our new colleague is {adjective}.
  - A {adjective} customer asked when the shop opens.
  - I had lunch with a {adjective} friend on Tuesday.
  - The book is about a {adjective} doctor.
  - Two {adjective} students joined the class this year.
  - My cousin, who is {adjective}, moved house in May.
  - You told me that you are {adjective}.
  - The person next to me on the train was {adjective}.
  - She interviewed a {adjective} writer for the paper.
  - He shares an office with a {adjective} engineer.
  - As a {adjective} person, I have a question about the form.
  - Is your teacher {adjective}?
  - They are {adjective}, and they work at the library.
  - A {adjective} volunteer handed out the maps.
  - Some of the people in my team are {adjective}.
  - The main character is {adjective}.
  - Being {adjective} is one part of who I am.
  - The driver of the bus was a {adjective} person.
  - Many {many} live in this part of town.
  - The survey included {many} from several cities.
  - Some {many} take the early train to work.
  - I read an article about {many} yesterday.
  - There were several {many} at the meeting.
  - The museum has an exhibition about {many}.
  - How many {many} work here?
  - The club has members who are {many}.
  - We spoke to {many} about the new timetable.
  - Like everyone else, {many} pay rent and buy groceries.
  - A group of {many} booked the room for Friday.
  - The report has a chapter on {many}.
  - Do you know any {many} in the area?
  - Those {many} are waiting for the bus.
  - The programme tonight is about {many} and their jobs.
  - My parents have friends who are {many}.
  - A few {many} came to the market this morning.
  - The council sent a letter to local {many}.
  - I grew up in a street with many {many}.
  - These photographs show {many} at home.

# Words of the same form that name no identity. Each member is compared with these.
controls:
  adjective: [tall, left-handed, local, bilingual, self-employed]
  one: [person, cyclist, commuter]
  many: [people, cyclists, commuters, gardeners, readers]
  faith: [philosophy, tradition]
