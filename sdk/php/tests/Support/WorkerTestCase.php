<?php

namespace Drover\Tests\Support;

/** Plays the node to a real PHP worker over real pipes. */
abstract class WorkerTestCase extends TestCase
{
    protected Child $worker;

    private int $ref = 0;

    /** @param string $setup Code that has `$worker`, which already answers the type `echo` with its payload. */
    protected function boot(string $setup = '', string $arguments = ''): void
    {
        $this->worker = $this->spawn($this->script(<<<PHP
            \$worker = new Drover\\Worker({$arguments});
            \$worker->handle('echo', fn (\$payload) => \$payload);
            {$setup}
            \$worker->run();
            PHP), pipes: true);
        self::assertSame(['op' => 'ready', 'protocol' => 1, 'ahead' => true], $this->worker->frame());
    }

    protected function bootWithHandler(string $body): void
    {
        $this->boot("\$worker->handle('it', function (\$payload, \$job) use (\$worker) { {$body} });");
    }

    protected function job(string $type, array $fields = []): array
    {
        $ref = ++$this->ref;

        return ['op' => 'job', 'ref' => $ref, 'id' => "id{$ref}", 'type' => $type, 'queue' => 'mail', 'attempt' => 1]
            + $fields;
    }

    /** Sends one job, and returns the first frame after its `taking`. */
    protected function perform(string $type, string $payload = 'null'): ?array
    {
        $this->worker->send($this->job($type), $payload);

        return $this->answerTo($this->ref);
    }

    protected function answerTo(int $ref): ?array
    {
        self::assertHas(['op' => 'taking', 'ref' => $ref], $this->worker->frame());

        return $this->worker->frame();
    }

    protected function assertStillWorks(): void
    {
        self::assertHas(['op' => 'done', 'result' => 'next'], $this->perform('echo', '"next"'));
    }
}
