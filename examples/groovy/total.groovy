import groovy.json.JsonOutput
import groovy.json.JsonSlurper

def order = new JsonSlurper().parseText(new String(payload))
order.total = "${order.price * order.quantity} ${currency}"
JsonOutput.toJson(order)
