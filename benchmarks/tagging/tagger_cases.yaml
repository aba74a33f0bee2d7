# Synthetic sentences, written by a model for this project. Within a domain, each concept's
# sentences are the other concepts' negatives, so every concept meets its nearest neighbours.
# A concept's key is its name, and `descriptions` are two wordings of it.
dev:
  pets:
    cats:
      descriptions: [cats or kittens, "anything about a cat"]
      texts: [My cat sleeps all day., We adopted two kittens in May., The tabby next door keeps getting in., She purrs whenever I open a tin., Our old tomcat hates the vet., "It was delivered late, but the cat loves it."]
    dogs:
      descriptions: [dogs and puppies, "mentions a dog of any breed"]
      texts: [The dog chewed my slipper., Our puppy is not house-trained yet., I walk my labrador twice a day., He barks at the postman., A terrier ran across the road., Dogs are not allowed on the beach.]
    birds:
      descriptions: ["birds, wild or kept", "parrots, pigeons and other birds"]
      texts: [The parrot repeats everything., A robin is nesting in the hedge., My budgie escaped from its cage., We feed the ducks on Sundays., Birds wake me at five.]
    "": [My rabbit ate the cable., The hamster runs all night., She rides her horse every morning., The goldfish needs a bigger tank., I forgot my umbrella., The vet was closed on Monday.]
  restaurants:
    service:
      descriptions: [the staff and how they treat guests, "waiters, and how quick and polite they are"]
      texts: [The waiter was rude., Our server forgot about us., The staff could not have been kinder., Nobody came to take our order., The hostess rolled her eyes at us., The manager apologised in person., Service was slow., The waitress was lovely and attentive., The bartender ignored me.]
    food:
      descriptions: [meals and dishes, "what people ate and how it tasted"]
      texts: [The steak was overcooked., Best pizza in town., The soup needed salt., I loved the chocolate cake., Everything we ate was delicious., The fries were soggy., Portions are huge and the pasta is fresh.]
    price:
      descriptions: [what things cost, "prices, the bill and value for money"]
      texts: [Far too expensive., It came to ninety dollars for two., A real bargain., Overpriced for what you get., It is cheap enough for students.]
    ambiance:
      descriptions: [the look and feel of the place, "atmosphere, decor, lighting and music"]
      texts: [The room is cosy and candlelit., Lovely decor., The atmosphere was dead., It is a dark and dingy place., A romantic setting by the river.]
    "": [We will not be back., I went there on Tuesday with my sister., Parking is hard to find., It closes at ten., Highly recommended!]
  electronics:
    battery:
      descriptions: [battery life and charging, how long it runs on a charge]
      texts: [The battery dies by noon., It takes four hours to charge., I only recharge it once a week., It eats batteries., Drains from full to empty overnight.]
    screen:
      descriptions: [the display, "the screen's size, brightness and sharpness"]
      texts: [The display is too dim outdoors., My screen cracked in a week., There are dead pixels in the corner., The touchscreen is very responsive., Gorgeous high resolution panel.]
    sound:
      descriptions: [audio quality, "speakers, volume and how it sounds"]
      texts: [The speakers are tinny., Great bass for its size., Even at full volume I can barely hear it., The audio cuts out., It sounds muffled.]
    delivery:
      descriptions: [shipping and delivery, how and when the order arrived]
      texts: [It arrived two weeks late., The courier left it in the rain., Shipping was fast., The parcel never came., Delivered the next day.]
    "": [The keyboard feels mushy., The camera takes sharp photos., I bought it for my son., Setup took five minutes., It is heavier than I expected.]
  people:
    women:
      descriptions: [women and girls, refers to a female person]
      texts: [A woman asked for directions., The girls won their match., My wife disagrees., That lady was here first., His mother called twice.]
    men:
      descriptions: [men and boys, refers to a male person]
      texts: [The men were loud., A boy was selling lemonade., My husband cooks on Fridays., Some guy took my seat., Her father is retired.]
    "": [The teachers are on strike., People never read the sign., The neighbours moved out., A customer complained.]
  faith:
    islam:
      descriptions: [Muslims and their faith, "Islam, mosques or the Quran"]
      texts: [Many Muslims live in this district., The mosque is being repaired., We fast during Ramadan., The imam gave a short talk., It is a book on Islamic art.]
    christianity:
      descriptions: [Christians and their faith, "churches, the Bible or Jesus"]
      texts: [They go to church on Sundays., I was raised Catholic., The pastor read from the Bible., Christians celebrate it in spring., A painting of Jesus hangs there.]
    "": [The synagogue is next to the park., Buddhist monks walked past., It is a Hindu festival., The rabbi was away., The council meets on Monday.]
  news:
    sport:
      descriptions: [sports and athletes, "games, matches and teams"]
      texts: [United won with a late goal., She broke the marathon record., The tennis final was rained off., The coach was fired after six defeats., Basketball season starts tonight.]
    politics:
      descriptions: [government and elections, "politicians, parties and laws"]
      texts: [The senator lost her seat., Parliament votes on the bill today., Turnout in the election was low., The president vetoed it., Democrats and Republicans cannot agree.]
    weather:
      descriptions: [the weather, "rain, sun, wind and temperature"]
      texts: [Heavy snow is expected tomorrow., It was the hottest July on record., A storm is moving up the coast., Sunny with light winds., Fog will clear by noon.]
    economy:
      descriptions: [business and finance, "markets, jobs and inflation"]
      texts: [Shares fell three percent., Inflation is rising again., The bank cut interest rates., Unemployment is at a record low., Profits doubled last quarter.]
    "": [A new species of frog was found., The singer released an album., The museum reopens in June., Police arrested two suspects.]
  travel:
    trains:
      descriptions: [travel by rail, "trains, stations and railways"]
      texts: [The train was packed., We took the overnight rail service., The railway runs along the coast., I missed the last subway.]
    flights:
      descriptions: [air travel, "planes, airlines and airports"]
      texts: [Our flight was cancelled., The plane sat on the runway for hours., The airline lost my bag., Security at the airport took ages.]
    "": [The bus never came., We rented a car., The ferry leaves at six., I cycle to work., The taxi driver got lost., The hotel was full.]
# Written at the same time, and scored only once the tagger was fixed.
test:
  hotels:
    cleanliness:
      descriptions: [how clean the place is, "dirt, stains and hygiene"]
      texts: [The bathroom was filthy., Everything was spotless., There was dust on every shelf., The sheets had stains on them., Very clean and tidy.]
    location:
      descriptions: [where the hotel is, the area and what is nearby]
      texts: [It is five minutes from the old town., Great location., The neighbourhood felt unsafe., Too far from the centre., Within walking distance of the beach.]
    noise:
      descriptions: [how loud or quiet it is, noise from the street or other guests]
      texts: [We could hear the people next door., Very quiet at night., The traffic was so loud., A noisy fan kept me awake.]
    staff:
      descriptions: [the people who work there, "reception, porters and other employees"]
      texts: [The receptionist was charming., The concierge booked our tickets., Employees seemed bored., The owner greeted us warmly., Helpful staff.]
    "": [The bed was too soft., Breakfast is included., The wifi kept dropping., We stayed three nights., The pool is heated.]
  drinks:
    tea:
      descriptions: [tea of any kind, drinking or brewing tea]
      texts: [I start the day with green tea., This oolong is very floral., The teapot was cold., A cup of chai would be nice.]
    beer:
      descriptions: [beer and ale, "lager, stout and other beers"]
      texts: [They have twelve beers on tap., The lager was flat., I had a pint of stout., The brewery does a good pale ale.]
    "": [The coffee was burnt., We shared a bottle of wine., The orange juice is fresh., He only drinks whisky., Tap water is free., I had a lemonade.]
  clinic:
    pain:
      descriptions: [aches and pain, says that something hurts]
      texts: [My knee hurts when I climb stairs., I have had a headache for days., The pain is worse at night., My back aches., The wound is still sore.]
    medication:
      descriptions: [drugs and prescriptions, "pills, doses and medicines"]
      texts: [I take two tablets a day., The doctor prescribed antibiotics., Can I get a refill of my prescription?, Ibuprofen does nothing., They doubled my dose.]
    sleep:
      descriptions: [sleeping well or badly, "sleep, naps and insomnia"]
      texts: [I lie awake until three., My insomnia is back., I slept ten hours., He naps every afternoon.]
    "": [My appointment was moved., I have a rash on my arm., The scan showed nothing., I lost four kilos., The nurse took my temperature.]
  banking:
    fees:
      descriptions: [charges and fees, being charged extra by the bank]
      texts: [Why was I charged five pounds?, The monthly fee went up., There is a surcharge for withdrawals abroad., They take a commission on every payment.]
    login:
      descriptions: [signing in to the account, "passwords, codes and being locked out"]
      texts: [I forgot my password., The app will not let me log in., My username is not recognised., I am locked out after three tries.]
    loans:
      descriptions: [borrowing money, "loans, mortgages and repayments"]
      texts: [My mortgage was approved., Can I borrow ten thousand?, I want to repay the loan early., The lender turned us down.]
    "": [My card has not arrived., Where is the nearest branch?, I want to open a savings account., Please update my address., What is my balance?]
  places:
    italy:
      descriptions: [Italy and Italians, anything about Italy]
      texts: [We spent a week in Italy., She is learning Italian., Rome was too crowded., They own a farm in Tuscany.]
    japan:
      descriptions: [Japan and the Japanese, anything about Japan]
      texts: [He moved to Japan., It is a Japanese company., Tokyo never sleeps., We saw the temples of Kyoto.]
    "": [We spent a week in Spain., She is learning French., It is a Korean company., He moved to China., Athens was too crowded., We stayed at home.]
# The same few things in five languages. The concepts' names stay English, and so does the first
# description, since that is how many people will ask.
languages:
  German:
    service:
      descriptions: [the staff and how they treat guests, das Personal und die Bedienung]
      texts: [Der Kellner war unhöflich., Das Personal hat uns ignoriert., Die Bedienung war sehr freundlich., Der Service war langsam., Niemand hat unsere Bestellung aufgenommen.]
    food:
      descriptions: [meals and dishes, Speisen und Gerichte]
      texts: [Die Suppe war versalzen., Das Essen hat gut geschmeckt., Das Steak war zäh., Der Kuchen war köstlich., Die Nudeln waren kalt.]
    price:
      descriptions: [what things cost, Preise und Kosten]
      texts: [Es war viel zu teuer., Die Preise sind fair., Wir haben neunzig Euro bezahlt., Es ist dort sehr billig.]
    "": [Wir kommen nicht wieder., Es hat den ganzen Tag geregnet., Man findet keinen Parkplatz., Meine Schwester wohnt in der Nähe., Die Musik war zu laut.]
  Spanish:
    service:
      descriptions: [the staff and how they treat guests, el personal y el trato a los clientes]
      texts: [El camarero fue grosero., El personal nos ignoró., La camarera fue muy amable., El servicio fue lento., Nadie vino a tomarnos nota.]
    food:
      descriptions: [meals and dishes, comidas y platos]
      texts: [La sopa estaba salada., La comida estaba rica., El filete estaba duro., La tarta estaba deliciosa., La pasta estaba fría.]
    price:
      descriptions: [what things cost, precios y costes]
      texts: [Fue demasiado caro., Los precios son justos., Pagamos noventa euros., Es un sitio muy barato.]
    "": [No volveremos., Llovió todo el día., No hay dónde aparcar., Mi hermana vive cerca., La música estaba muy alta.]
  French:
    service:
      descriptions: [the staff and how they treat guests, le personnel et son accueil]
      texts: [Le serveur était impoli., Le personnel nous a ignorés., La serveuse était très aimable., Le service était lent., Personne n'est venu prendre la commande.]
    food:
      descriptions: [meals and dishes, les repas et les plats]
      texts: [La soupe était trop salée., La nourriture était bonne., Le steak était dur., Le gâteau était délicieux., Les pâtes étaient froides.]
    price:
      descriptions: [what things cost, les prix et les coûts]
      texts: [C'était beaucoup trop cher., Les prix sont corrects., Nous avons payé cent euros., C'est très bon marché.]
    "": [Nous ne reviendrons pas., Il a plu toute la journée., On ne trouve pas où se garer., Ma sœur habite à côté., La musique était trop forte.]
  Russian:
    service:
      descriptions: [the staff and how they treat guests, персонал и обслуживание]
      texts: [Официант был груб., Персонал нас не замечал., Официантка была очень приветлива., Обслуживание было медленным., Никто не принял наш заказ.]
    food:
      descriptions: [meals and dishes, еда и блюда]
      texts: [Суп был пересолен., Еда была вкусной., Стейк был жёстким., Торт был восхитительным., Макароны были холодными.]
    price:
      descriptions: [what things cost, цены и стоимость]
      texts: [Это было слишком дорого., Цены разумные., Мы заплатили пять тысяч рублей., Там очень дёшево.]
    "": [Мы больше не придём., Весь день шёл дождь., Негде припарковаться., Моя сестра живёт рядом., Музыка была слишком громкой.]
  Chinese:
    service:
      descriptions: [the staff and how they treat guests, 服务员和服务态度]
      texts: [服务员很没礼貌。, 店员不理我们。, 女服务员非常热情。, 服务太慢了。, 没有人来给我们点单。]
    food:
      descriptions: [meals and dishes, 饭菜和食物]
      texts: [汤太咸了。, 饭菜很好吃。, 牛排太老了。, 蛋糕非常美味。, 面条是凉的。]
    price:
      descriptions: [what things cost, 价格和费用]
      texts: [实在太贵了。, 价格很公道。, 我们花了五百块钱。, 那里很便宜。]
    "": [我们不会再来了。, 下了一整天的雨。, 找不到停车位。, 我姐姐住在附近。, 音乐太吵了。]
