<?php

namespace Drover\Tests;

use Drover\Client;
use Drover\Exception\DroverException;
use Drover\Exception\InvalidInput;
use Drover\Exception\Unavailable;
use Drover\Tests\Support\Child;
use Drover\Tests\Support\TestCase;

/** What proxies and broken networks do, which a healthy node never would. */
final class HttpConnectionTest extends TestCase
{
    private const OK = "HTTP/1.1 201 Created\r\nContent-Length: 10\r\n\r\n{\"id\":\"x\"}";

    private Child $server;

    private int $port;

    public function testALostOrCutAnswerAndA503AreRepeatedWithTheSameId(): void
    {
        $this->serve(['', substr(self::OK, 0, 27), substr(self::OK, 0, -3), "HTTP/1.1 503 No\r\n\r\n", self::OK]);

        self::assertSame('x', (new Client("http://127.0.0.1:{$this->port}/jobs/", 'secret'))->push('a'));
        $requests = array_slice(explode('POST /jobs/v1/jobs ', $this->server->output()), 1);
        self::assertSame(array_fill(0, 5, $requests[0]), $requests);
        self::assertStringContainsString("Authorization: Bearer secret\r\n", $requests[0]);
    }

    public function testChunkedAnswersAndThoseEndedByClosingAreRead(): void
    {
        $this->serve([
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\n{\"id\":\r\nb\r\n\"chunked!\"}\r\n0\r\n\r\n",
            "HTTP/1.0 200 OK\r\n\r\n{\"id\":\"closed\"}",
        ]);
        $client = new Client("http://127.0.0.1:{$this->port}", retryFor: 0);

        self::assertSame(['chunked!', 'closed'], [$client->push('a'), $client->push('a')]);
    }

    public function testAnotherServersAnswerIsNeitherASuccessNorAMissingJob(): void
    {
        $this->serve(["HTTP/1.1 200 OK\r\n\r\n<html>", "HTTP/1.1 404 Not Found\r\n\r\n<html>", "-ERR no\r\n\r\n"]);
        $client = new Client("http://127.0.0.1:{$this->port}");

        self::assertThrows(DroverException::class, 'check the URL', fn () => $client->push('a'));
        self::assertThrows(DroverException::class, 'HTTP 404', fn () => $client->get('a'));
        self::assertThrows(DroverException::class, 'does not speak HTTP', fn () => $client->push('a'));
    }

    public function testSilenceAndAClosedPortAreUnavailable(): void
    {
        $listener = stream_socket_server('tcp://127.0.0.1:0');
        $client = new Client('http://' . stream_socket_get_name($listener, false), retryFor: 0.05, timeout: 0.05);

        self::assertThrows(Unavailable::class, 'gave no answer', fn () => $client->push('a'));
        fclose($listener);
        self::assertThrows(Unavailable::class, 'Connection refused', fn () => $client->push('a'));
    }

    public function testHttpsChecksTheCertificate(): void
    {
        $this->succeed([
            ...explode(' ', 'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem'),
            ...explode(' ', '-out cert.pem -subj /CN=localhost'),
        ]);
        $this->serve([self::OK], 'tls');
        $push = $this->script("echo (new Drover\\Client('https://localhost:{$this->port}', retryFor: 0))->push('a');");

        $untrusting = $this->spawn($push);
        self::assertNotSame(0, $untrusting->wait());
        self::assertStringContainsString('certificate verify failed', $untrusting->output());
        self::assertSame('x', $this->succeed($push, ['SSL_CERT_FILE' => $this->path('cert.pem')]));
    }

    /**
     * @testWith ["localhost:9501", null]
     *           ["http://", null]
     *           ["http://user:hunter2@localhost", null]
     *           ["http://localhost", "hunter2\r\nX-Other: 1"]
     *           ["redis://:hunter2@localhost", null]
     *           ["redis://localhost/first?name=shop", null]
     */
    public function testABadSettingIsRefusedWithoutShowingItsSecret(string $url, ?string $token): void
    {
        $error = self::assertThrows(InvalidInput::class, '', fn () => new Client($url, $token));

        self::assertStringNotContainsString('hunter2', $error->getMessage());
    }

    /** Prints each request, gives it the next answer and hangs up. */
    private function serve(array $answers, string $scheme = 'tcp'): void
    {
        $this->port = self::freePort();
        $answers = var_export($answers, true);
        $this->server = $this->spawn($this->script(<<<PHP
            \$tls = stream_context_create(['ssl' => ['local_cert' => 'cert.pem', 'local_pk' => 'key.pem']]);
            \$listener = stream_socket_server('{$scheme}://127.0.0.1:{$this->port}', context: \$tls);
            echo 'listening';
            foreach ({$answers} as \$answer) {
                while (!(\$socket = @stream_socket_accept(\$listener)));
                echo fread(\$socket, 8192);
                fwrite(\$socket, \$answer);
                fclose(\$socket);
            }
            PHP, 'server.php'));
        $this->server->awaitOutput('listening');
    }
}
