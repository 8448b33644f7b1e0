// Runs http-cache-tests through a cache. It prints the URL of the suite's origin,
// reads the cache's URL from standard input, and prints the outcomes as JSON.
import { once } from 'node:events'
import http from 'node:http'
import { devNull } from 'node:os'
import { createInterface } from 'node:readline'

const print = console.log
console.log = console.error // where the suite's own remarks go

// The suite's server would listen on every interface, and on a fixed port.
const listen = http.Server.prototype.listen
http.Server.prototype.listen = function () {
  return listen.call(this, 0, '127.0.0.1', () => print(`http://127.0.0.1:${this.address().port}`))
}
Object.assign(process.env, { npm_config_protocol: 'http', npm_config_port: '0', npm_config_pidfile: devNull })
await import('http-cache-tests/server/server.mjs')

const { runTests, getResults } = await import('http-cache-tests/client/runner.mjs')
const { determineTestResult } = await import('http-cache-tests/lib/display.mjs')
const { default: suites } = await import('http-cache-tests/tests/index.mjs') // which has no Surrogate-Control
const { default: fetch } = await import('node-fetch')

const input = createInterface({ input: process.stdin })
input.on('close', () => process.exit(1)) // whoever started this has gone
const [cacheURL] = await once(input, 'line')
await runTests(suites, fetch, false, cacheURL)

const results = getResults()
const outcomes = suites.flatMap(suite => suite.tests)
  .filter(test => test.kind !== 'check' && !test.browser_only)
  .map(test => ({
    id: test.id,
    kind: test.kind ?? 'required',
    passed: determineTestResult(suites, test.id, results)[2] === '✅',
    detail: JSON.stringify(results[test.id])
  }))
process.stdout.write(JSON.stringify(outcomes) + '\n', () => process.exit(0))
