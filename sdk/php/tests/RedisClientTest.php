<?php

namespace Drover\Tests;

use Drover\Client;
use Drover\Exception\DroverException;
use Drover\Exception\Unauthorized;
use Drover\Exception\Unsupported;
use Drover\Tests\Support\Node;
use Drover\Tests\Support\RedisServer;
use Drover\Tests\Support\TestCase;

final class RedisClientTest extends TestCase
{
    private const JOB = '{"id":"x","type":"a","payload":1.0}';

    public function testAJobPushedWhileNoNodeRunsIsRunLater(): void
    {
        $url = 'redis://127.0.0.1:' . (new RedisServer($this))->port;
        $client = new Client("{$url}?name=shop");
        $ids = [$client->push('a', [1.0, new \stdClass()]), ...$client->pushMany([['type' => 'a'], ['type' => 'a']])];
        $worker = $this->script('(new Drover\Worker())->handle("a", fn ($payload, $job) => $job->rawPayload)->run();');
        $node = new Node($this, Node::pool($worker), $url);
        self::eventually(fn () => count($node->jobs(state: 'done')) === 3);

        self::assertSame(['[1.0,{}]', 'null', 'null'], array_map(fn ($id) => $node->finished($id)['result'], $ids));
    }

    /**
     * @testWith ["phpredis"]
     *           ["predis"]
     */
    public function testEveryFormOfUrl(string $library): void
    {
        $this->succeed(explode(' ', 'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
            . ' -keyout key.pem -out cert.pem -subj /CN=localhost'));
        $tls = self::freePort();
        $server = new RedisServer($this, explode(' ', "--unixsocket {$this->path('redis.sock')} --tls-port {$tls}"
            . ' --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no'
            . ' --requirepass p@ss --user app on >secret ~shop:* +lpush +select'));
        $urls = [
            "redis://:p%40ss@127.0.0.1:{$server->port}/3?name=shop",
            "redis://app:secret@127.0.0.1:{$server->port}/3?name=shop",
            "rediss://:p%40ss@localhost:{$tls}/3?name=shop",
            "redis+unix://{$this->path('redis.sock')}?name=shop&db=3&pass=p%40ss",
        ];
        $push = '(new Drover\Client(retryFor: 0))->push("a", 1.0, id: "x");';
        $command = $library === 'predis'
            ? $this->script("set_include_path('" . get_include_path() . "'); require 'Predis/autoload.php'; {$push}")
            : array_values(array_diff($this->script($push), ['-n']));
        foreach ($urls as $url) {
            $this->succeed($command, ['DROVER_URL' => $url, 'SSL_CERT_FILE' => $this->path('cert.pem')]);
        }

        $redis = $server->connect();
        $redis->auth('p@ss');
        $redis->select(3);
        self::assertSame(array_fill(0, 4, self::JOB), $redis->lRange('shop:inbox', 0, -1));
    }

    public function testTheApplicationsPrefixAndSerializerAreNotApplied(): void
    {
        $server = new RedisServer($this);
        $phpredis = $server->connect();
        $phpredis->setOption(\Redis::OPT_PREFIX, 'app:');
        $phpredis->setOption(\Redis::OPT_SERIALIZER, \Redis::SERIALIZER_PHP);
        Client::redis($phpredis, 'shop')->push('a', 1.0, id: 'x');
        $this->succeed([PHP_BINARY, $this->script("require 'Predis/autoload.php';
            \$predis = new Predis\\Client(['port' => {$server->port}], ['prefix' => 'app:']);
            Drover\\Client::redis(\$predis, 'shop')->push('a', 1.0, id: 'x');")[2]]);

        self::assertSame([self::JOB, self::JOB], $server->connect()->lRange('shop:inbox', 0, -1));
        self::assertSame('app:', $phpredis->getOption(\Redis::OPT_PREFIX));
    }

    public function testAPushOutlastsARestartOfRedis(): void
    {
        $server = new RedisServer($this);
        $client = new Client("redis://127.0.0.1:{$server->port}?name=shop", retryFor: self::PATIENCE);
        $client->push('a');
        $server->process->kill();
        $this->spawn(['sh', '-c', "sleep 0.2; exec redis-server --bind 127.0.0.1 --port {$server->port} --save ''"]);
        $client->push('a', 1.0, id: 'x');

        self::assertSame([self::JOB], $server->connect()->lRange('shop:inbox', 0, -1));
    }

    public function testRefusalsAreNotSwallowed(): void
    {
        $server = new RedisServer($this);
        $redis = $server->connect();
        $url = "redis://127.0.0.1:{$server->port}?name=shop";
        $client = new Client($url);
        $redis->set('shop:inbox', 'a string');

        self::assertThrows(DroverException::class, 'WRONGTYPE', fn () => $client->push('a'));
        self::assertThrows(Unsupported::class, 'only pushes', fn () => $client->get('x'));
        $inTransaction = Client::redis($server->connect()->multi(), 'shop');
        self::assertThrows(Unsupported::class, 'MULTI', fn () => $inTransaction->push('a'));
        $redis->config('SET', 'requirepass', 'secret');
        self::assertThrows(Unauthorized::class, 'NOAUTH', fn () => (new Client($url))->push('a'));
    }
}
