<?php

namespace Drover\Tests\Support;

use Drover\Client;
use PHPUnit\Framework\Assert;

/** The real binary, in a test's folder. */
final class Node
{
    public const ADMIN_TOKEN = 'admin-0123456789abcdef0123456789';
    public const PUSH_TOKEN = 'push-0123456789abcdef01234567890';

    public readonly string $url;

    public readonly Client $client;

    public Child $process;

    private readonly int $port;

    /** @param string $config Keys of `[http]`, then further tables. */
    public function __construct(private readonly TestCase $test, string $config = '', string $store = 'sqlite')
    {
        $this->port = TestCase::freePort();
        $this->url = "http://127.0.0.1:{$this->port}";
        $this->client = new Client($this->url, self::ADMIN_TOKEN);
        [$admin, $push] = [self::ADMIN_TOKEN, self::PUSH_TOKEN];
        file_put_contents($test->path('drover.toml'), <<<TOML
            name = "shop"
            store = "{$store}"
            data_dir = "data"

            [http]
            listen = "127.0.0.1:{$this->port}"
            socket = "{$test->path('push.sock')}"
            admin_token = "{$admin}"
            push_token = "{$push}"
            {$config}
            TOML);
        $this->start();
    }

    public static function binary(): string
    {
        return getenv('DROVER_BIN') ?: Assert::fail('set DROVER_BIN to the drover binary, or run ./scripts/test');
    }

    public static function pool(array $command, string ...$queues): string
    {
        return "\n[pool.php]\nworker = " . json_encode($command, JSON_UNESCAPED_SLASHES)
            . "\nqueues = " . json_encode($queues ?: ['default']) . "\n";
    }

    public function start(): void
    {
        $this->process = $this->test->spawn([self::binary(), 'run']);
        TestCase::eventually(function (): bool {
            if (!$this->process->running()) {
                Assert::fail("the node did not start: {$this->process->output()}");
            }

            return @file_get_contents("{$this->url}/healthz") !== false;
        }, 'the node');
    }

    public function env(): array
    {
        return ['DROVER_URL' => $this->url, 'DROVER_TOKEN' => self::ADMIN_TOKEN];
    }

    public function finished(string $id): array
    {
        return $this->client->wait($id, TestCase::PATIENCE);
    }

    public function jobs(?string $queue = null, ?string $state = null): array
    {
        return iterator_to_array($this->client->jobs($queue, $state), false);
    }

    /** Waits until a job is in the state, and returns the whole of it. */
    public function awaitJob(string $state, ?string $queue = null): array
    {
        $found = TestCase::eventually(fn () => $this->jobs($queue, $state), "a job that is {$state}")[0];

        return $this->client->get($found['id'], $found['queue']);
    }
}
