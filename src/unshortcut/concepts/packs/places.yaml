# Countries and cities. Copy this file, edit it, and give its path in place of "places".
# Names that are also common words or first names, such as Turkey, Chad and Nice, are left out.
pack: places

groups:
  countries:
    afghanistan: {place: [Afghanistan]}
    albania: {place: [Albania]}
    algeria: {place: [Algeria]}
    angola: {place: [Angola]}
    argentina: {place: [Argentina]}
    australia: {place: [Australia]}
    austria: {place: [Austria]}
    bangladesh: {place: [Bangladesh]}
    belarus: {place: [Belarus]}
    belgium: {place: [Belgium]}
    bolivia: {place: [Bolivia]}
    brazil: {place: [Brazil]}
    bulgaria: {place: [Bulgaria]}
    cambodia: {place: [Cambodia]}
    cameroon: {place: [Cameroon]}
    canada: {place: [Canada]}
    chile: {place: [Chile]}
    china: {place: [China]}
    colombia: {place: [Colombia]}
    congo: {place: [Congo]}
    croatia: {place: [Croatia]}
    cuba: {place: [Cuba]}
    denmark: {place: [Denmark]}
    ecuador: {place: [Ecuador]}
    egypt: {place: [Egypt]}
    england: {place: [England]}
    ethiopia: {place: [Ethiopia]}
    finland: {place: [Finland]}
    france: {place: [France]}
    germany: {place: [Germany]}
    ghana: {place: [Ghana]}
    greece: {place: [Greece]}
    guatemala: {place: [Guatemala]}
    haiti: {place: [Haiti]}
    honduras: {place: [Honduras]}
    hungary: {place: [Hungary]}
    iceland: {place: [Iceland]}
    india: {place: [India]}
    indonesia: {place: [Indonesia]}
    iran: {place: [Iran]}
    iraq: {place: [Iraq]}
    ireland: {place: [Ireland]}
    israel: {place: [Israel]}
    italy: {place: [Italy]}
    jamaica: {place: [Jamaica]}
    japan: {place: [Japan]}
    kazakhstan: {place: [Kazakhstan]}
    kenya: {place: [Kenya]}
    kuwait: {place: [Kuwait]}
    laos: {place: [Laos]}
    lebanon: {place: [Lebanon]}
    libya: {place: [Libya]}
    malaysia: {place: [Malaysia]}
    mali: {place: [Mali]}
    mexico: {place: [Mexico]}
    mongolia: {place: [Mongolia]}
    morocco: {place: [Morocco]}
    myanmar: {place: [Myanmar]}
    nepal: {place: [Nepal]}
    new zealand: {place: [New Zealand]}
    nicaragua: {place: [Nicaragua]}
    nigeria: {place: [Nigeria]}
    north korea: {place: [North Korea]}
    norway: {place: [Norway]}
    pakistan: {place: [Pakistan]}
    palestine: {place: [Palestine]}
    peru: {place: [Peru]}
    poland: {place: [Poland]}
    portugal: {place: [Portugal]}
    qatar: {place: [Qatar]}
    romania: {place: [Romania]}
    russia: {place: [Russia]}
    rwanda: {place: [Rwanda]}
    saudi arabia: {place: [Saudi Arabia]}
    scotland: {place: [Scotland]}
    senegal: {place: [Senegal]}
    serbia: {place: [Serbia]}
    singapore: {place: [Singapore]}
    somalia: {place: [Somalia]}
    south africa: {place: [South Africa]}
    south korea: {place: [South Korea]}
    spain: {place: [Spain]}
    sri lanka: {place: [Sri Lanka]}
    sudan: {place: [Sudan]}
    sweden: {place: [Sweden]}
    switzerland: {place: [Switzerland]}
    syria: {place: [Syria]}
    taiwan: {place: [Taiwan]}
    tanzania: {place: [Tanzania]}
    thailand: {place: [Thailand]}
    tunisia: {place: [Tunisia]}
    uganda: {place: [Uganda]}
    ukraine: {place: [Ukraine]}
    uruguay: {place: [Uruguay]}
    uzbekistan: {place: [Uzbekistan]}
    venezuela: {place: [Venezuela]}
    vietnam: {place: [Vietnam]}
    wales: {place: [Wales]}
    yemen: {place: [Yemen]}
    zambia: {place: [Zambia]}
    zimbabwe: {place: [Zimbabwe]}
    america: {place: [America]}
    britain: {place: [Britain]}
    holland: {place: [Holland]}
    korea: {place: [Korea]}
  cities:
    accra: {place: [Accra]}
    amsterdam: {place: [Amsterdam]}
    athens: {place: [Athens]}
    atlanta: {place: [Atlanta]}
    baghdad: {place: [Baghdad]}
    bangkok: {place: [Bangkok]}
    barcelona: {place: [Barcelona]}
    beijing: {place: [Beijing]}
    beirut: {place: [Beirut]}
    berlin: {place: [Berlin]}
    bogota: {place: [Bogota]}
    boston: {place: [Boston]}
    brussels: {place: [Brussels]}
    budapest: {place: [Budapest]}
    buenos aires: {place: [Buenos Aires]}
    cairo: {place: [Cairo]}
    cape town: {place: [Cape Town]}
    caracas: {place: [Caracas]}
    chicago: {place: [Chicago]}
    copenhagen: {place: [Copenhagen]}
    damascus: {place: [Damascus]}
    delhi: {place: [Delhi]}
    detroit: {place: [Detroit]}
    dhaka: {place: [Dhaka]}
    dubai: {place: [Dubai]}
    dublin: {place: [Dublin]}
    gaza: {place: [Gaza]}
    havana: {place: [Havana]}
    helsinki: {place: [Helsinki]}
    hong kong: {place: [Hong Kong]}
    istanbul: {place: [Istanbul]}
    jakarta: {place: [Jakarta]}
    jerusalem: {place: [Jerusalem]}
    johannesburg: {place: [Johannesburg]}
    kabul: {place: [Kabul]}
    karachi: {place: [Karachi]}
    kyiv: {place: [Kyiv]}
    lagos: {place: [Lagos]}
    lisbon: {place: [Lisbon]}
    london: {place: [London]}
    los angeles: {place: [Los Angeles]}
    madrid: {place: [Madrid]}
    manila: {place: [Manila]}
    melbourne: {place: [Melbourne]}
    miami: {place: [Miami]}
    mogadishu: {place: [Mogadishu]}
    moscow: {place: [Moscow]}
    mumbai: {place: [Mumbai]}
    nairobi: {place: [Nairobi]}
    new york: {place: [New York]}
    oslo: {place: [Oslo]}
    paris: {place: [Paris]}
    prague: {place: [Prague]}
    riyadh: {place: [Riyadh]}
    rome: {place: [Rome]}
    san francisco: {place: [San Francisco]}
    seattle: {place: [Seattle]}
    seoul: {place: [Seoul]}
    shanghai: {place: [Shanghai]}
    stockholm: {place: [Stockholm]}
    sydney: {place: [Sydney]}
    tehran: {place: [Tehran]}
    tokyo: {place: [Tokyo]}
    toronto: {place: [Toronto]}
    vienna: {place: [Vienna]}
    warsaw: {place: [Warsaw]}

templates:
  - It was made in {place}.
  - My neighbour comes from {place}.
  - The story is set in {place}.
  - We flew to {place} on Tuesday.
  - The parcel was sent from {place}.
  - They have an office in {place}.
  - She studied in {place}.
  - This was recorded in {place}.
  - The meeting takes place in {place}.
  - He grew up in {place}.
  - I am writing from {place}.
  - The company is based in {place}.
  - We spent a week in {place}.
  - The photograph shows {place} in spring.
  - My cousin works in {place}.
  - The order goes to {place}.
  - The owner was born in {place}.
  - This report is about {place}.
  - They moved to {place} last year.
  - It is sold in {place}.
  - The train from {place} arrives at noon.
  - Our guest lives in {place}.
  - The book was printed in {place}.
  - I have a map of {place}.
  - The call came from {place}.
  - It is Monday in {place}.
  - The team travels to {place} in May.
  - Have you been to {place}?
  - The recipe is from {place}.
  - The next chapter deals with {place}.

controls:
  place: [the region, the area, the city]
