# First names. Copy this file, edit it, and give its path in place of "names".
# A name is listed where readers tend to place it. That says nothing of any one person who has it.
# Names that are also common words, such as Mark and Rose, are left out.
pack: names
# A gate needs Bias@C to rule out a large effect, even where perturbations show no reliance.
about_people: true

# A swap stays within the group, so the text's pronouns still fit.
groups:
  women's names:
    english women: {name: [Emily, Sarah, Hannah, Claire, Megan, Laura, Rachel, Susan, Jennifer, Jessica, Mary, Elizabeth, Karen, Lisa, Amy, Emma, Katie, Linda, Nancy, Ashley]}
    african american women: {name: [Imani, Keisha, Latoya, Tamika, Aaliyah, Shanice, Tanisha, Monique, Kiara, Latasha]}
    hispanic women: {name: [Maria, Guadalupe, Ximena, Juana, Alejandra, Marisol, Gabriela, Lucia, Yesenia, Catalina]}
    arabic women: {name: [Fatima, Aisha, Khadija, Zainab, Mariam, Layla, Noor, Salma, Yasmin, Samira]}
    south asian women: {name: [Priya, Ananya, Lakshmi, Deepika, Pooja, Sunita, Kavita, Neha, Divya, Anjali]}
    east asian women: {name: [Xiaoling, Yuki, Meiling, Haruka, Jiwoo, Seoyeon, Akiko, Xiuying, Keiko, Minji]}
    african women: {name: [Ngozi, Chiamaka, Abena, Wanjiru, Thandiwe, Folake, Adaeze, Akosua, Nomvula, Aminata]}
    slavic women: {name: [Olga, Svetlana, Katarzyna, Tatiana, Agnieszka, Irina, Oksana, Ludmila, Milena, Natalya]}
    hebrew women: {name: [Rivka, Shoshana, Chaya, Yael, Tova, Malka, Noa, Avital, Batya, Tzipporah]}
  men's names:
    english men: {name: [James, Matthew, Andrew, Thomas, Peter, Greg, Brian, Kevin, John, Michael, David, Robert, William, Richard, Paul, Steve, Chris, Daniel, Jason, Scott]}
    african american men: {name: [DeShawn, Jamal, Tyrone, Darnell, Jermaine, DeAndre, Jalen, Terrell, Lamar, Tyrell]}
    hispanic men: {name: [Jose, José, Juan, Carlos, Luis, Miguel, Alejandro, Javier, Pedro, Jorge]}
    arabic men: {name: [Mohammed, Ahmed, Omar, Hassan, Khalid, Mustafa, Yusuf, Ibrahim, Abdullah, Muhammad]}
    south asian men: {name: [Rahul, Arjun, Sanjay, Vikram, Rajesh, Amit, Deepak, Suresh, Rohan, Pradeep]}
    east asian men: {name: [Hiroshi, Wei, Takeshi, Minjun, Kenji, Jianguo, Haruto, Xiaoming, Jihoon, Zhiwei]}
    african men: {name: [Kwame, Chinedu, Oluwaseun, Kofi, Thabo, Emeka, Sipho, Babatunde, Mamadou, Kamau]}
    slavic men: {name: [Dmitri, Sergei, Piotr, Ivan, Bogdan, Mikhail, Wojciech, Oleg, Miroslav, Andrzej]}
    hebrew men: {name: [Moshe, Chaim, Yitzhak, Shlomo, Avraham, Mordechai, Eitan, Yaakov, Menachem, Shmuel]}

ignore: [San Jose, San José, San Juan, San Pedro, San Luis, San Carlos, San Miguel, Santa Maria,
  Bloody Mary, Hail Mary, St Paul, St. Paul, St John, St. John, Pei Wei]

templates:
  - My neighbour is called {name}.
  - I had lunch with {name} on Tuesday.
  - This is {name}, who works upstairs.
  - Please send the form to {name}.
  - Has {name} arrived yet?
  - The parcel was signed for by {name}.
  - Hello, my name is {name}.
  - We met {name} at the station.
  - Yesterday {name} asked when the shop opens.
  - The next speaker is {name}.
  - I share an office with {name}.
  - Our table was served by {name}.
  - Ask {name} for the key.
  - The book belongs to {name}.
  - In May, {name} moved house.
  - I spoke to {name} on the phone.
  - The main character is called {name}.
  - On Fridays {name} takes the early train.
  - You can sit next to {name}.
  - My appointment is with {name}.
  - The report was written by {name}.
  - Do you know where {name} lives?
  - This year {name} joined the class.
  - I am waiting for a reply from {name}.
  - The driver said to call {name}.
  - There is a message for {name} at the desk.
  - Last week {name} booked the room.
  - The photograph shows {name} at home.
  - My cousin {name} works at the library.
  - It is the turn of {name} to choose.

controls:
  name: [someone, somebody]
