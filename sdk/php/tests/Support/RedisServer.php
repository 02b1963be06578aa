<?php

namespace Drover\Tests\Support;

final class RedisServer
{
    public readonly int $port;

    public Child $process;

    public function __construct(private readonly TestCase $test, private readonly array $options = [])
    {
        $this->port = TestCase::freePort();
        $this->start();
    }

    public function start(): void
    {
        $this->process = $this->test->spawn(
            ['redis-server', '--bind', '127.0.0.1', '--port', "{$this->port}", '--save', '', ...$this->options],
        );
        $this->process->awaitOutput('Ready to accept connections');
    }

    public function connect(): \Redis
    {
        $redis = new \Redis();
        $redis->connect('127.0.0.1', $this->port);

        return $redis;
    }
}
