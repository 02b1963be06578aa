<?php

namespace App;

use Drover\Symfony\DroverBundle;
use Symfony\Bundle\FrameworkBundle\FrameworkBundle;
use Symfony\Component\Config\Loader\LoaderInterface;
use Symfony\Component\DependencyInjection\ContainerBuilder;

class Kernel extends \Symfony\Component\HttpKernel\Kernel
{
    public function registerBundles(): iterable
    {
        return [new FrameworkBundle(), new DroverBundle()];
    }

    public function getProjectDir(): string
    {
        return dirname(__DIR__);
    }

    public function registerContainerConfiguration(LoaderInterface $loader): void
    {
        $loader->load(static function (ContainerBuilder $container): void {
            $retries = ['max_retries' => 2, 'delay' => 200, 'multiplier' => 1];
            $container->loadFromExtension('framework', ['secret' => 'test', 'messenger' => [
                'reset_on_message' => true,
                'failure_transport' => 'failed',
                'transports' => [
                    'async' => ['dsn' => 'drover://default', 'retry_strategy' => $retries],
                    'bulk' => 'drover://default/bulk',
                    'failed' => 'drover://default?queue=failed',
                    'now' => 'sync://',
                ],
                'routing' => [Chore::class => 'async', Row::class => 'bulk'],
            ]]);
            $container->register(ChoreHandler::class)
                ->addTag('messenger.message_handler')
                ->addTag('kernel.reset', ['method' => 'reset']);
            $container->register(RowHandler::class)->addTag('messenger.message_handler');
            $container->setAlias('bus', 'messenger.default_bus')->setPublic(true);
        });
    }
}
