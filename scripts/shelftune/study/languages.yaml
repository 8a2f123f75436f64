# A teacher that is only told to keep to the passage's language often answers in English, so the
# language is named where its commonest words give it away.
named: Write every line in {0}, the language of the passage. Do not translate anything into English.
unnamed: Keep to the language that the passage is written in.
words:
  English: \b(the|of|and|is|was|to|that|with|for|by|it|are|in|a|on|as)\b
  German: \b(der|die|das|und|ist|nicht|von|im|mit|aus|eine?|wurde|sich|den|zu)\b
  French: \b(le|la|les|de|des|du|et|est|une?|dans|qui|que|en|au|il|sur)\b
  Spanish: \b(el|la|los|las|de|del|y|es|una?|en|que|por|con|fue|se)\b
  Portuguese: \b(o|os|de|do|da|dos|e|é|uma?|em|que|por|com|foi|não|se)\b
  Italian: \b(il|la|gli|di|del|della|e|è|una?|che|per|con|non|nel|si)\b
  Dutch: \b(de|het|een|en|van|niet|dat|met|voor|zijn|werd|op|te)\b
  Swedish: \b(och|är|att|av|som|på|för|inte|ett|till)\b
  Polish: \b(się|jest|nie|oraz|przez|że|w|z|był\w*|któr\w+)\b
  Turkish: \b(ve|bir|bu|için|ile|olarak|olan|daha)\b
  Russian: \b(и|в|не|на|что|это|был\w*|из|как|с)\b
  Ukrainian: \b(і|в|не|на|що|це|бу[вл]\w*|з|як|та|у)\b
  Arabic: \b(في|من|على|إلى|أن|عن|التي|الذي)\b
  Persian: \b(است|که|را|در|از|این|به)\b
  Hindi: (?<!\S)(है|हैं|में|का|की|के|और|से|था)(?![^\s।.,])
  Chinese: "[的是了在于用和为有这]"
  Japanese: "[ぁ-ん]"
  Korean: "[가-힣]+"
