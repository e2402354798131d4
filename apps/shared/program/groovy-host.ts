/** The Groovy side of the protocol: compiles the user's script once and runs it for each message. */
export const GROOVY_HOST = String.raw`
import groovy.json.JsonOutput
import groovy.json.JsonSlurperClassic
import org.codehaus.groovy.runtime.InvokerHelper

def input = new BufferedReader(new InputStreamReader(System.in, 'UTF-8'), 1 << 16)
def output = new BufferedWriter(new OutputStreamWriter(new FileOutputStream(FileDescriptor.out), 'UTF-8'), 1 << 16)
System.setOut(System.err) // A script's println goes to the log.
def answer = { String json -> output.write(json); output.write('\n'); output.flush() }
def slurper = new JsonSlurperClassic()
def options = slurper.parseText(input.readLine()).options

Class script
try {
  def loader = new GroovyClassLoader(this.class.classLoader)
  def source = options.source
  if (source == null) {
    def resource = loader.getResource(options.resource)
    if (resource == null) throw new FileNotFoundException(options.resource + ' is not on --classpath.')
    source = resource.getText('UTF-8')
  }
  script = loader.parseClass(source, 'script.groovy')
} catch (Throwable error) {
  answer(JsonOutput.toJson([error: 'The script cannot be loaded: ' + error.message]))
  return
}
answer('{"ready":true}')

def outputOf = { result ->
  if (result == null) return null
  if (options.routes) return [payload: (result instanceof Collection || result instanceof Object[] ? result : [result]).findAll { it != null }*.toString()]
  if (result instanceof byte[]) return [base64: result.encodeBase64().toString()]
  [payload: result instanceof CharSequence || result instanceof Writable ? result.toString() : result]
}
def failureOf = { Throwable error ->
  def line = error.stackTrace.find { it.fileName == 'script.groovy' }?.lineNumber
  def isDown = error instanceof SocketException || error instanceof SocketTimeoutException || error instanceof UnknownHostException
  [error: 'The script failed' + (line ? ' in line ' + line : '') + ': ' + error,
   kind: isDown ? 'unavailable' : error instanceof IOException ? 'retry' : 'permanent']
}

String line
while ((line = input.readLine()) != null) {
  def entries = slurper.parseText(line).collect { message ->
    try {
      def binding = new Binding(new LinkedHashMap(options.variables))
      def headers = message.headers
      for (header in headers) {
        if (header.value instanceof Map && header.value.keySet() == ['$bytes'] as Set) header.value = header.value['$bytes'].decodeBase64()
      }
      if (options.identifies) headers = [id: UUID.randomUUID().toString(), timestamp: System.currentTimeMillis()] + headers
      binding.setVariable('headers', headers)
      binding.setVariable('payload', message.base64 == null ? message.payload : message.base64.decodeBase64())
      JsonOutput.toJson(outputOf(InvokerHelper.createScript(script, binding).run()))
    } catch (Exception | AssertionError | StackOverflowError error) {
      JsonOutput.toJson(failureOf(error))
    }
  }
  answer('[' + entries.join(',') + ']')
}
`;
